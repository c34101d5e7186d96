"""The kinds of failure that callers of the hub tell apart, and trying again after those that may pass."""

from collections.abc import Callable

from inglenook.base.errors import UserError
from inglenook.base.i18n import joined, tr
from inglenook.base.tasks import Task

_ATTEMPTS = 5


class HubError(UserError):
    pass


class NeedsToken(HubError):
    pass


class Transient(HubError):
    """Trying again may work."""

    def __init__(self, what_happened: str, *advice: str, retry_after_s: float = 0) -> None:
        super().__init__(joined(" ", (what_happened, *advice)))
        self.what_happened = what_happened
        self.retry_after_s = retry_after_s


class Unreachable(Transient):
    pass


def retrying[T](attempt: Callable[[], T], task: Task, progress: Callable[[], int] = lambda: 0) -> T:
    """Give up after a few failures in a row. Whenever `progress` has grown, the count starts again."""
    failures = 0
    before = progress()
    while True:
        try:
            return attempt()
        except Transient as error:
            failures = 1 if progress() > before else failures + 1
            before = progress()
            if failures >= _ATTEMPTS:
                raise
            wait_s = max(error.retry_after_s, 0.25 * 2**failures)
            task.remark(
                tr("{problem} Trying again in {seconds} s", problem=error.what_happened, seconds=max(1, round(wait_s)))
            )
            task.sleep(wait_s)
