"""Keeping out of the log the errors that name a user's file, since the log outlives the chat that had the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from inglenook.base.errors import UnloggedError, UserError
from inglenook.base.i18n import tr


@contextmanager
def unlogged() -> Iterator[None]:
    try:
        yield
    except UnloggedError:
        raise
    except UserError as error:
        raise UnloggedError(str(error)) from None
    except OSError as error:
        if not error.filename:
            raise
        problem = tr(
            "Cannot use {file}: {reason}. Check that it exists and that you may use it.",
            file=str(error.filename),
            reason=str(error.strerror),
        )
        raise UnloggedError(problem) from None
