"""The sheet in which the user says how much a remote model can keep in mind."""

from collections.abc import Callable

from PySide6.QtWidgets import QSpinBox, QWidget

from inglenook.app.runtime.remotes import ASSUMED_CONTEXT, LEAST_CONTEXT, RemoteModel
from inglenook.base.i18n import tr, tr_plural
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import STRETCH, Elided, check_box, column, label, named, row
from inglenook.ui.widgets.dialogs import Sheet

_MOST_CONTEXT = 16_000_000


def _what_is_known(model: RemoteModel) -> str:
    if model.facts.context:
        return tr_plural(
            "Its server says that the model keeps {count} token in mind.",
            "Its server says that the model keeps {count} tokens in mind.",
            model.facts.context,
        )
    return tr_plural(
        "Its server has not said how much the model keeps in mind, so Inglenook assumes {count} token.",
        "Its server has not said how much the model keeps in mind, so Inglenook assumes {count} tokens.",
        ASSUMED_CONTEXT,
    )


def ask_for_context(parent: QWidget, model: RemoteModel, choose: Callable[[int | None], object]) -> None:
    """`choose` gets None to follow the server."""
    sheet = Sheet(parent, tr("Context length"))
    tokens = named(QSpinBox(minimum=LEAST_CONTEXT, maximum=_MOST_CONTEXT, singleStep=1024), tr("Context in tokens"))
    tokens.setGroupSeparatorShown(True)
    tokens.setValue(model.context)
    tokens.setEnabled(bool(model.chosen_context))
    is_own = check_box(tr("Use this many tokens instead"), bool(model.chosen_context), tokens.setEnabled)
    effect = label(
        tr("Beyond this, the model no longer sees the oldest messages, and files are searched rather than read."),
        "small",
        wrap=True,
    )
    save = sheet.ending(tr("Save"), lambda: choose(tokens.value() if is_own.isChecked() else None))
    tokens.setFixedWidth(theme.scaled(130))
    about = column(Elided(model.id, "heading"), label(_what_is_known(model), wrap=True), gap=4)
    sheet.present([about, row(is_own, STRETCH, tokens), effect], save)
