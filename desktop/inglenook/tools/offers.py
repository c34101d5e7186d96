"""What a server offers the user, beside its tools: prompts to start from, and resources to attach."""

from dataclasses import dataclass

from inglenook.tools.forms import FormField


@dataclass(frozen=True)
class Offer:
    """A server wrote all of it, so it is untrusted text."""

    name: str
    title: str
    description: str
    uri: str = ""  # of a resource, with a `{placeholder}` for each field; empty for a prompt
    fields: tuple[FormField, ...] = ()


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    content: str | bytes


@dataclass(frozen=True)
class Taken:
    text: str = ""  # for the message box
    files: tuple[Download, ...] = ()
