"""Failures that the user can act on, as a type apart from bugs."""

import errno
import logging

from inglenook.base.i18n import tr

log = logging.getLogger(__name__)


class UserError(Exception):
    """Its message says what happened and what to do next. `str(error)` is English, and keeps its translation."""


class UnloggedError(UserError):
    """Its message may quote a chat, as a remote server's complaint does. It is shown, but never logged."""


class Cancelled(Exception):
    """The user stopped the work."""


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: BaseException) -> str:
    """Write the error to the log, and return the sentence to show for it."""
    if isinstance(error, UnloggedError):
        log.warning("%s (its message may quote a chat, so it is not logged)", type(error).__name__)
        return str(error)
    if isinstance(error, UserError):
        log.warning("%s", error)
        return str(error)
    log.error("Unexpected failure", exc_info=error)
    if is_disk_full(error):
        return tr("The disk is full. Free some space and try again.")
    if isinstance(error, OSError) and error.filename:
        return tr(
            "Cannot use {file}: {reason}. Check that it exists and that you may use it.",
            file=str(error.filename),
            reason=str(error.strerror),
        )
    return tr(
        "Inglenook hit a fault of its own ({kind}: {error}). "
        "The log has the details; `inglenook doctor` says where it is.",
        kind=type(error).__name__,
        error=error,
    )
