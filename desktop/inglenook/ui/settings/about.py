"""Versions, licences and diagnostics."""

from PySide6 import __version__ as pyside_version
from PySide6.QtCore import qVersion
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QWidget

from inglenook import __version__
from inglenook.app.doctor import Doctor, Report
from inglenook.app.licences import licences_text
from inglenook.base.i18n import joined, tr
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.widgets.controls import STRETCH, button, column, copy, grow, label, row
from inglenook.ui.widgets.dialogs import Sheet, show_long_text
from inglenook_resources import FOLDER


def copy_diagnostics(doctor: Doctor, jobs: Jobs, notifier: Notifier) -> None:
    def done(report: Report) -> None:
        copy(f"{report.text()}\n{'Qt':<10} {qVersion()}")
        notifier.tell(tr("A report on this computer is on the clipboard. It has none of your chats or keys."))

    jobs.run(jobs, doctor.examine, done)


def show_about(doctor: Doctor, jobs: Jobs, notifier: Notifier, parent: QWidget) -> None:
    def show_licences() -> None:
        jobs.run(sheet, lambda _: licences_text(), lambda text: show_long_text(sheet, tr("Licences"), text))

    def show_versions(report: Report) -> None:
        libraries = f"Qt {qVersion()}, PySide6 {pyside_version}, Python {report.python}"
        versions.setText(joined("\n", (report.engine, libraries, report.system)))

    sheet = Sheet(parent, tr("About Inglenook"))
    icon = label()
    versions = label("\n\n", "muted")
    icon.setPixmap(QIcon(str(FOLDER / "icon.svg")).pixmap(72, 72))
    terms = label(
        tr("Free software under the MIT licence. It uses Qt under the GNU LGPL, version 3."), "small", wrap=True
    )
    words = column(label(f"Inglenook {__version__}", "title"), versions, terms)
    buttons = row(
        button(tr("Licences"), show_licences),
        button(tr("Copy diagnostics"), lambda: copy_diagnostics(doctor, jobs, notifier)),
        STRETCH,
        button(tr("Close"), sheet.accept, "primary"),
    )
    sheet.present([row(column(icon, STRETCH), grow(words), gap=16)], buttons, 520)
    jobs.run(sheet, doctor.examine, show_versions)
