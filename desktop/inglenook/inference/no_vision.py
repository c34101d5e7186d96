"""What a model that cannot see makes of a conversation with images."""

from dataclasses import replace

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, ImagePart, Part, TextPart
from inglenook.inference.request import Request


class CannotSee(UserError):
    def __init__(self, model: str = "") -> None:
        named = tr("{model} cannot see images.", model=model) if model else tr("This model cannot see images.")
        super().__init__(joined(" ", (named, tr("Choose a model that is marked “images”, or leave the image out."))))


def with_notes_for_images[M: Message](message: M) -> M:
    """An image whose text has been read becomes a file with that text."""
    if not message.images:
        return message
    note = TextPart(
        "\n[An image that you cannot see.]" if message.tool_results else "[An image that you cannot see.]\n"
    )

    def in_words(part: Part) -> Part:
        if not isinstance(part, ImagePart):
            return part
        return FilePart(part.name, part.text) if part.text else note

    return replace(message, parts=tuple(map(in_words, message.parts)))


def without_images(request: Request, refusal: UserError) -> Request:
    """A request that may be trimmed goes on with a note in place of each earlier image. Any other image is refused."""
    if any(message.images for message in (request.messages[-1:] if request.trim else request.messages)):
        raise refusal
    return replace(request, messages=tuple(map(with_notes_for_images, request.messages)))
