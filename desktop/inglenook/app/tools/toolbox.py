"""The tools of one reply, and a call's way from the model, past the user, to its server."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from inglenook.app.tools.service import ToolService
from inglenook.base.errors import Cancelled, UserError, explain
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.text import well_formed
from inglenook.conversation.parts import ImagePart, ToolCallPart, ToolResultPart
from inglenook.conversation.rounds import ToolUse
from inglenook.documents import image_decoder
from inglenook.inference.request import Tool
from inglenook.tools.approval import Decision, Question
from inglenook.tools.definitions import CallContext, Caution, Refused, ToolDefinition, ToolOutput
from inglenook.tools.registry import by_called_name, described, is_chosen, servers_in

MAX_IMAGES = 8
REFUSED = "The user did not allow this call, so it was not run. Do not try it again; go on without it."


@dataclass(frozen=True)
class Approver:
    """Who decides whether a call runs."""

    decide: Callable[[Question], Decision]
    uses_stored_consent: bool  # a tool that is always allowed runs without a question, and "always" is stored


class Toolbox:
    """What is offered stays the same for a whole reply, so that each round's prompt extends the last."""

    def __init__(
        self,
        service: ToolService,
        choice: tuple[str, ...],
        task: Task,
        *,
        afresh: bool = True,
        context: CallContext | None = None,
    ) -> None:
        """Wait for the chosen servers to start. Without `afresh`, none is asked again or started a second time."""
        self._service = service
        self._task = task
        self._context = context or CallContext(task)
        self.problems: list[str] = []  # of the servers that cannot be used
        found: list[ToolDefinition] = []
        if servers := sorted(servers_in(choice)):
            service.read()
            service.start(servers, retry=afresh)
        for server in servers:
            try:
                found += (tool for tool in service.tools_of(server, task, afresh=afresh) if is_chosen(choice, tool))
            except UserError as error:
                self.problems.append(str(error))
        self.tools = by_called_name(found)
        self.offered = tuple(Tool(name, described(tool), tool.parameters) for name, tool in self.tools.items())

    def _as_it_is_now(self, tool: ToolDefinition) -> ToolDefinition:
        self._service.read()
        self._service.start([tool.server], retry=True)
        listed = self._service.tools_of(tool.server, self._task, afresh=True)
        if not (found := next((one for one in listed if one.name == tool.name), None)):
            raise UserError(
                tr("The tool server “{server}” no longer has the tool {tool}.", server=tool.server, tool=tool.name)
            )
        return found

    def _approved(self, call: ToolCallPart, approver: Approver) -> ToolDefinition | None:
        """The user may take minutes to answer. If the tool or its command changes meanwhile, they are asked again."""
        service = self._service
        agreed_to = ""
        while True:
            tool = self._as_it_is_now(self.tools[call.name])
            consent = service.consent_to(tool)
            reaches = service.reached_by(tool, self._context)
            may_be_stored = approver.uses_stored_consent and set(reaches) <= set(self._context.granted)
            if consent == agreed_to or service.is_harmless(tool) or (may_be_stored and service.is_allowed(tool)):
                return tool
            has_changed = bool(agreed_to) or (may_be_stored and service.was_allowed(tool))
            decision = approver.decide(Question(call, tool, has_changed=has_changed, reaches=reaches))
            if decision == "refuse":
                return None
            if reaches:
                self._context = replace(self._context, granted=reaches)
            elif decision == "always" and approver.uses_stored_consent and service.consent_to(tool) == consent:
                service.allow(tool, always=True)
            agreed_to = consent

    def _confirm(self, call: ToolCallPart, approver: Approver, caution: Caution) -> None:
        if approver.decide(Question(call, self.tools[call.name], caution=caution)) == "refuse":
            raise Refused

    def run(self, call: ToolCallPart, approver: Approver, starting: Callable[[], None]) -> ToolUse:
        """Only Stop raises. Any failure is a result, which the model reads and can go on from."""
        try:
            if call.name not in self.tools:
                raise UserError(tr("There is no tool named {tool}.", tool=call.name[:100]))
            if not (tool := self._approved(call, approver)):
                raise Refused
            self._task.check()
            starting()
            context = replace(self._context, confirm=partial(self._confirm, call, approver))
            output = self._service.call(tool, call.arguments, context)
        except Refused:
            return ToolUse(call, ToolResultPart(REFUSED, call.id, "refused"))
        except Cancelled:
            raise
        except Exception as error:
            output = ToolOutput(str(error) if isinstance(error, UserError) else explain(error), is_error=True)
        pictures = list(_decoded(output.images, call.name))
        notes = (
            f"[An image of {one.width} × {one.height}.]" if isinstance(one, ImagePart) else one for one in pictures
        )
        text = "\n".join(filter(None, (well_formed(output.text), *notes))) or "[The tool returned nothing.]"
        result = ToolResultPart(text, call.id, "failed" if output.is_error else "done", passages=output.passages)
        return ToolUse(call, result, tuple(one for one in pictures if isinstance(one, ImagePart)), output.files)


def _decoded(files: Sequence[bytes], tool_name: str) -> Iterator[ImagePart | str]:
    """Yield each image, or a note in its place."""
    for data in files[:MAX_IMAGES]:
        try:
            yield from image_decoder.decode(data, f"Image from {tool_name}", MAX_IMAGES)
        except UserError:
            yield "[An image that cannot be read.]"
    if len(files) > MAX_IMAGES:
        yield f"[Only the first {MAX_IMAGES} of {len(files):,} images are kept.]"
