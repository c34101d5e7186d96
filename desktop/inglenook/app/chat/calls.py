"""The tool calls of a reply: naming them, having them approved, running them, and fitting in their results."""

import secrets
from collections.abc import Callable

import msgspec

from inglenook.app.chat.fitting import fitted_result
from inglenook.app.chat.live_message import LiveMessage
from inglenook.app.memory.call_notes import notes_if_due
from inglenook.app.prompt import tool_results
from inglenook.app.prompt.compose import Conversation
from inglenook.app.runtime.side_requests import SideModel
from inglenook.app.tools.toolbox import Approver, Toolbox
from inglenook.base.errors import Cancelled, UserError
from inglenook.conversation.parts import CallNotesPart, ToolCallPart, ToolResultPart
from inglenook.conversation.rounds import tool_uses, unfinished_result

_KEPT_UNMEASURED = 4000  # characters of a tool's result, when the model is not there to count them


def open_calls(message: LiveMessage) -> list[ToolCallPart]:
    return [use.call for use in tool_uses(message.parts) if not use.result]


def close_calls(message: LiveMessage) -> None:
    if calls := open_calls(message):
        message.append(*map(unfinished_result, calls))


class CallRunner:
    def __init__(
        self,
        message: LiveMessage,
        toolbox: Toolbox,
        approver: Approver,
        model: SideModel,
        so_far: Callable[[], Conversation],
    ) -> None:
        self._message = message
        self._toolbox = toolbox
        self._approver = approver
        self._model = model
        self._so_far = so_far

    def _amend(self, call: ToolCallPart, **fields: object) -> ToolCallPart:
        self._message.swap(call, amended := msgspec.structs.replace(call, **fields))
        return amended

    def identified(self, call: ToolCallPart) -> ToolCallPart:
        """Most families give their calls no ids. Mistral's templates want nine letters and digits."""
        calls = self._message.message.tool_calls
        has_own_id = call.id and all(other is call or other.id != call.id for other in calls)
        tool = self._toolbox.tools.get(call.name)
        call_id = call.id if has_own_id else secrets.token_hex(5)[:9]
        return self._amend(call, id=call_id, server=tool.server if tool else "", tool=tool.name if tool else "")

    def run(self, call: ToolCallPart, on_start: Callable[[], None]) -> None:
        def starting() -> None:
            on_start()
            self._amend(call, started=True)
            self._message.save()

        self._message.save()
        self._message.tell(call)
        use = self._toolbox.run(call, self._approver, starting)
        assert use.result
        self._message.append(self._fitted(use.result), *use.images, *use.files)

    def _fitted(self, result: ToolResultPart) -> ToolResultPart:
        if len(result.text) <= tool_results.ALWAYS_KEPT:
            return result
        try:
            with self._model.open() as opened:  # it may have been unloaded while the call waited
                return fitted_result(result, self._so_far(), opened, self._model.task)
        except (UserError, Cancelled):  # the result must be kept, and the next round will name the cause
            return tool_results.cut_to(result, _KEPT_UNMEASURED)

    def notes_on_earlier_rounds(self) -> CallNotesPart | None:
        """None unless those rounds crowd the context. If the model fails here, the next round will name the cause."""
        conversation = self._so_far()
        if not (conversation.history and any(use.result for use in tool_uses(conversation.reply))):
            return None
        try:
            with self._model.open() as opened:
                return notes_if_due(conversation.history[-1], conversation.reply, opened, self._model)
        except UserError:
            return None
