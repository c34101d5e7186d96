"""What is asked of a model."""

from dataclasses import dataclass

from inglenook.errors import UserError
from inglenook.options import Sampling

MAX_PROMPT_CHARACTERS = 8_000_000


@dataclass(frozen=True)
class Message:
    role: str
    content: str
    reasoning: str = ""


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    sampling: Sampling = Sampling()
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    thinking: bool | None = None  # None leaves it to the model's template
    resume: bool = False  # the last message is an unfinished reply, to be carried on
    trim: bool = False  # leave out the oldest turns rather than refuse a long chat


class PromptTooLong(UserError):
    def __init__(self, prompt_tokens: int, context: int) -> None:
        super().__init__(
            f"The prompt is {prompt_tokens} tokens, and the context holds {context}, the answer included. "
            "Shorten the prompt, or load the model with a larger context."
        )
        self.prompt_tokens = prompt_tokens
