"""What an error means to a client, whichever dialect then words it."""

from dataclasses import dataclass

from inglenook.app.runtime.loader import DoesNotFit
from inglenook.base.errors import Cancelled, UserError, explain
from inglenook.engine.llama.gpu_faults import OutOfMemory
from inglenook.inference.request import PromptTooLong


class Refusal(UserError):
    def __init__(self, message: str, param: str | None = None, status: int = 400, code: str | None = None) -> None:
        super().__init__(message)
        self.param = param
        self.status = status
        self.code = code


@dataclass(frozen=True)
class Failure:
    message: str
    status: int = 400
    param: str | None = None
    code: str | None = None
    overflow: tuple[int, int] | None = None  # the prompt's tokens, and the context that cannot hold them


def failure_of(error: Exception) -> Failure:
    """A refusal may quote the request, so only a fault of our own is logged."""
    match error:
        case Refusal():
            return Failure(str(error), error.status, error.param, error.code)
        case PromptTooLong():
            return Failure(str(error), 400, "messages", "context_length_exceeded", (error.prompt_tokens, error.context))
        case DoesNotFit() | OutOfMemory():
            return Failure(str(error), 503, "model", "out_of_memory")
        case Cancelled():
            return Failure("The model was unloaded, or the server stopped. Send the request again.", 503)
        case RecursionError():
            return Failure("The body's JSON is nested too deeply.")
        case UserError():
            return Failure(str(error))
    return Failure(explain(error), 500)
