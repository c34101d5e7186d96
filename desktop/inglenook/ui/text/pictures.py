"""The pictures within texts, which all of a process's texts share."""

from PySide6.QtCore import QObject

from inglenook.ui.jobs import Jobs
from inglenook.ui.text.diagrams import Diagrams
from inglenook.ui.text.formulas import Formulas


class Pictures:
    def __init__(self, parent: QObject, jobs: Jobs) -> None:
        self.jobs = jobs
        self.formulas = Formulas(parent, jobs)
        self.diagrams = Diagrams(parent, jobs)
