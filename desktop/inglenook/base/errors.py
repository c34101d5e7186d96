"""Failures that the user can act on, as a type apart from bugs."""

import errno
import logging
import traceback
from pathlib import Path

from inglenook.base.i18n import tr

log = logging.getLogger(__name__)


class UserError(Exception):
    """Its message says what happened and what to do next. `str(error)` is English, and keeps its translation."""


class Cancelled(Exception):
    """The user stopped the work."""


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _place(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else "an unknown place"


def explain(error: BaseException) -> str:
    """Note the error in the log, and return the sentence to show for it. That may quote a user, and is not logged."""
    if isinstance(error, UserError):
        log.warning("%s at %s", type(error).__name__, _place(error))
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
