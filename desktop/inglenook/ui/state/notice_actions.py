"""The buttons of a notice that the window treats in a way of their own."""

from inglenook.base.i18n import MessageEnum, tr


class NoticeAction(MessageEnum):
    UNDO = tr("Undo")  # Ctrl+Z presses it, and its notice is not remembered
