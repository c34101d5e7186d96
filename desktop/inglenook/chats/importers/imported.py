"""What an import added, and what it left out."""

from collections import Counter
from dataclasses import dataclass, field

from inglenook.base.i18n import joined, tr, tr_plural
from inglenook.base.units import list_text

PROBLEMS_SHOWN = 3


def _counted(reason: str, count: int) -> str:
    """A reason is a key of `skipped`, which the command's JSON shows."""
    return {
        "empty chat": tr_plural("{count} empty chat", "{count} empty chats", count),
        "unreadable chat": tr_plural("{count} unreadable chat", "{count} unreadable chats", count),
        "unknown entry": tr_plural("{count} unknown entry", "{count} unknown entries", count),
        "empty or unreadable message": tr_plural(
            "{count} empty or unreadable message", "{count} empty or unreadable messages", count
        ),
        "hidden message": tr_plural("{count} hidden message", "{count} hidden messages", count),
        "repeated message": tr_plural("{count} repeated message", "{count} repeated messages", count),
        "tool message": tr_plural("{count} tool message", "{count} tool messages", count),
        "image or file": tr_plural("{count} image or file", "{count} images or files", count),
        "other step": tr_plural("{count} other step", "{count} other steps", count),
    }[reason]


@dataclass
class Imported:
    chats: int = 0
    messages: int = 0
    projects: int = 0
    memories: int = 0
    already_here: int = 0
    unknown_parts: int = 0  # they are kept
    skipped: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    def summary(self) -> str:
        added = [
            tr_plural("{count} chat", "{count} chats", self.chats),
            tr_plural("{count} message", "{count} messages", self.messages),
        ]
        if self.projects:
            added.append(tr_plural("{count} project", "{count} projects", self.projects))
        if self.memories:
            added.append(tr_plural("{count} memory", "{count} memories", self.memories))
        sentences = [tr("Imported: {counts}.", counts=list_text(added))]
        if self.already_here:
            sentences.append(
                tr_plural("You already had {count} chat.", "You already had {count} chats.", self.already_here)
            )
        if self.unknown_parts:
            sentences.append(
                tr_plural(
                    "{count} part of a message is of an unknown type. It is kept, for a newer Inglenook to show.",
                    "{count} parts of messages are of an unknown type. They are kept, for a newer Inglenook to show.",
                    self.unknown_parts,
                )
            )
        if skipped := [_counted(reason, count) for reason, count in self.skipped.items() if count]:
            sentences.append(tr("Left out: {counts}.", counts=list_text(skipped)))
        return joined(" ", [*sentences, *self.problems[:PROBLEMS_SHOWN]])
