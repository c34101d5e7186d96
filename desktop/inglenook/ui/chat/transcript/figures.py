"""The figures below a reply."""

from inglenook.app.chat.comparison import MEMORY, OVERLAPPED
from inglenook.base.i18n import shown, tr
from inglenook.base.units import duration_text, number_text, size_text
from inglenook.chats.tree import StoredMessage


def speed_figures(message: StoredMessage) -> list[str]:
    stats = message.stats
    if not stats.get("decode_tps"):
        return []
    return [
        tr("{speed} tokens/s", speed=number_text(stats["decode_tps"], 1)),
        tr("began after {time}", time=duration_text(stats.get("ttft_s", 0))),
    ]


def compared_figures(message: StoredMessage) -> str:
    """Two models that answer at once slow each other, so each is also given the speed of its own steps."""
    stats = message.stats
    speed, start = speed_figures(message) or ["", ""]
    alone_tps = stats.get("plain_tps", 0)
    if speed and stats.get(OVERLAPPED):
        is_known = alone_tps > stats["decode_tps"] * 1.05
        together = number_text(stats["decode_tps"], 1)
        if is_known:
            speed = tr("{speed} tokens/s, or about {alone} on its own", speed=together, alone=number_text(alone_tps))
        else:
            speed = tr("{speed} tokens/s while both ran", speed=together)
    memory = tr("{size} of memory", size=size_text(stats[MEMORY])) if stats.get(MEMORY) else ""
    return "\n".join(
        map(shown, (speed, start, memory))
    )  # always three lines, so that the answer below them stays still
