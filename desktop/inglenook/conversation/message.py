"""A message: a role and its parts."""

from dataclasses import dataclass, replace
from typing import Self

from inglenook.conversation.parts import (
    Check,
    FilePart,
    ImagePart,
    Part,
    ReasoningPart,
    TextPart,
    ToolCallPart,
    ToolResultPart,
)


@dataclass(frozen=True)
class Message:
    role: str
    parts: tuple[Part, ...] = ()

    @property
    def text(self) -> str:
        return self._joined(TextPart)

    @property
    def reasoning(self) -> str:
        return self._joined(ReasoningPart)

    def _joined(self, kind: type[TextPart | ReasoningPart]) -> str:
        """What a model writes after a tool's result starts a new paragraph."""
        rounds: list[list[str]] = [[]]
        for part in self.parts:
            if isinstance(part, kind):
                rounds[-1].append(part.text)
            elif isinstance(part, ToolResultPart):
                rounds.append([])
        return "\n\n".join(filter(None, map("".join, rounds)))

    @property
    def attachments(self) -> tuple[FilePart, ...]:
        return tuple(part for part in self.parts if isinstance(part, FilePart))

    @property
    def images(self) -> tuple[ImagePart, ...]:
        return tuple(part for part in self.parts if isinstance(part, ImagePart))

    @property
    def tool_calls(self) -> tuple[ToolCallPart, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCallPart))

    @property
    def tool_results(self) -> tuple[ToolResultPart, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolResultPart))

    @property
    def prompt_text(self) -> str:
        """The content that a model reads. Attachments come first, so that their cache outlives an edit of the text."""
        files = "".join(attachment.prompt_text for attachment in self.attachments)
        return files + "".join(result.text for result in self.tool_results) + self.text

    def with_text(self, text: str) -> Self:
        """Return the message with other text, and the rest of its parts as they are. Its sources stay citable."""
        checks = [part.check for part in self.parts if isinstance(part, TextPart) and part.check]
        sources = tuple(source for check in checks for source in check.sources)
        edited = TextPart(text, Check(sources=sources) if sources else None)
        others = tuple(part for part in self.parts if not isinstance(part, TextPart))
        return replace(self, parts=(*others, edited) if text else others)
