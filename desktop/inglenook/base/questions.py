"""A question that work on one thread puts to the user, who answers on another."""

import threading

from inglenook.base.tasks import Task


class PendingAnswer[T]:
    """The first answer counts."""

    def __init__(self) -> None:
        self._answers: list[T] = []
        self._settled = threading.Event()

    @property
    def is_open(self) -> bool:
        return not self._settled.is_set()

    def answer(self, answer: T) -> None:
        self._answers.append(answer)
        self._settled.set()

    def wait(self, task: Task) -> T:
        with task.interrupting(self._settled.set):
            self._settled.wait()
        task.check()
        return self._answers[0]
