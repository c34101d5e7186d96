"""The arrows that step between a message's versions."""

from functools import partial

from PySide6.QtWidgets import QWidget

from inglenook.base.i18n import tr
from inglenook.chats.tree import Turn
from inglenook.ui.state.chat_session import ChatSession
from inglenook.ui.widgets.controls import icon_button, label, named


def version_controls(turn: Turn, session: ChatSession) -> list[QWidget]:
    count = len(turn.versions)
    if count < 2:
        return []
    at = turn.versions.index(turn.message.id)
    before = icon_button("caret-left", tr("Earlier version"), partial(session.step, turn, -1), 14)
    after = icon_button("caret-right", tr("Later version"), partial(session.step, turn, 1), 14)
    before.setEnabled(at > 0)
    after.setEnabled(at < count - 1)
    return [
        before,
        named(label(f"{at + 1}/{count}", "small"), tr("Version {number} of {total}", number=at + 1, total=count)),
        after,
    ]
