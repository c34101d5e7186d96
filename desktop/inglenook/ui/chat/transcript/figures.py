"""The figures below a reply."""

from inglenook.app.chat.comparison import MEMORY, OVERLAPPED
from inglenook.base.units import duration_text, size_text
from inglenook.chats.tree import StoredMessage


def speed_figures(message: StoredMessage) -> list[str]:
    stats = message.stats
    if not stats.get("decode_tps"):
        return []
    return [f"{stats['decode_tps']:.1f} tokens/s", f"began after {duration_text(stats.get('ttft_s', 0))}"]


def compared_figures(message: StoredMessage) -> str:
    """Two models that answer at once slow each other, so each is also given the speed of its own steps."""
    stats = message.stats
    speed, start = speed_figures(message) or ["", ""]
    alone_tps = stats.get("plain_tps", 0)
    if speed and stats.get(OVERLAPPED):
        is_known = alone_tps > stats["decode_tps"] * 1.05
        speed += f", or about {alone_tps:.0f} on its own" if is_known else " while both ran"
    memory = f"{size_text(stats[MEMORY])} of memory" if stats.get(MEMORY) else ""
    return f"{speed}\n{start}\n{memory}"  # always three lines, so that the answer below them stays still
