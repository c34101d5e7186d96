"""Where the user gives the token that a gated or private model needs."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from inglenook.app.library.hub_access import HubAccess
from inglenook.base.i18n import tr
from inglenook.config.credentials import NoKeyring
from inglenook.ui.jobs import Jobs
from inglenook.ui.state.notifier import Notifier
from inglenook.ui.widgets.controls import button, grow, line_edit, row


class TokenField(QWidget):
    def __init__(self, hub: HubAccess, jobs: Jobs, notifier: Notifier, then: Callable[[], object]) -> None:
        super().__init__()
        self._hub = hub
        self._jobs = jobs
        self._notifier = notifier
        self._then = then
        self.field = line_edit(
            tr("Hugging Face token"),
            tr("Paste an access token from your Hugging Face settings. It starts with hf_"),
            secret=True,
        )
        self.field.returnPressed.connect(self._save)
        self.setLayout(row(grow(self.field), button(tr("Save token"), self._save)))

    def _save(self) -> None:
        def saved(_: None) -> None:
            self.field.clear()
            self._then()

        def failed(error: Exception) -> None:
            self._notifier.fail(error)
            if isinstance(error, NoKeyring):
                saved(None)

        token = self.field.text()
        self._jobs.run(self, lambda _: self._hub.set_token(token), saved, failed=failed)


# The argument is the action to retry once the token is saved.
TokenFieldFactory = Callable[[Callable[[], object]], TokenField]
