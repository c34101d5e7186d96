"""What the template's child process runs. A template is foreign code, which may loop, grow without end or crash.

Every prompt is rendered here. A reply's parser has to live in the main process, and making it runs the template too,
so that run is first rehearsed here, with the same inputs and a far smaller stack.
"""

import functools
from dataclasses import dataclass
from datetime import date

from msgspec.structs import replace

from inglenook.base.child import Child
from inglenook.base.i18n import tr_plural
from inglenook.base.units import MIB
from inglenook.conversation.dates import strftime_fields
from inglenook.engine.llama.bridge import BridgeError, NativeSession, NativeTemplate, SessionFacts, SessionInputs
from inglenook.engine.llama.stack import on_stack

TIMEOUT_S = 5
MAX_ADDED_CHARACTERS = 1_000_000
_REHEARSAL_STACK_BYTES = 2 * MIB
_STOPPED_CLOCK = "{% macro strftime_now(form) %}2001-02-03{% endmacro %}"


@dataclass(frozen=True)
class TemplateSource:
    text: str
    bos: str = ""
    eos: str = ""

    def on(self, day: date | None) -> "TemplateSource":
        """Return a template whose clock stands at `day`, so that its prompt does not change at midnight."""
        if not day or not any(name in self.text for name in ("strftime_now", "date_string")):
            return self
        fields = strftime_fields(day)
        filters = "".join(f" | replace('%{code}', '{value}')" for code, value in fields.items())
        clock = "{% macro strftime_now(form) %}{{ form" + filters + " }}{% endmacro %}"
        variable = "{% set date_string = strftime_now('%d %b %Y') %}"  # as llama.cpp sets it
        return TemplateSource(clock + variable + self.text, self.bos, self.eos)

    def for_parsers(self) -> "TemplateSource":
        """Return a template that does the same whenever it runs, so that a rehearsal tells how it will behave."""
        clock = _STOPPED_CLOCK if "strftime_now" in self.text else ""
        # With an EOS after its calls, llama.cpp misreads Mistral Small 3.2's template and demands [ARGS] twice.
        no_eos = "{% set eos_token = '' %}" if "[CALL_ID]" in self.text else ""
        return TemplateSource(clock + no_eos + self.text, self.bos, self.eos)


def new_child() -> Child:
    return Child(timeout_s=TIMEOUT_S, max_bytes=768 * MIB)


@functools.lru_cache(maxsize=6)
def opened(source: TemplateSource) -> NativeTemplate:
    return NativeTemplate(source.text, source.bos, source.eos)


def render(source: TemplateSource, inputs: SessionInputs) -> SessionFacts:
    facts = NativeSession(opened(source), inputs).facts
    size = len(facts.prompt)
    if size > MAX_ADDED_CHARACTERS and size > MAX_ADDED_CHARACTERS + 4 * len(repr(inputs)):
        raise BridgeError(tr_plural("it wrote {count} character", "it wrote {count} characters", size))
    return facts


def rehearse(source: TemplateSource, inputs: SessionInputs) -> SessionFacts:
    def run() -> SessionFacts:
        session = NativeSession(NativeTemplate(source.text, source.bos, source.eos), inputs)
        if session.facts.grammar:
            session.check_grammar()
        return replace(session.facts, prompt="", grammar="")

    return on_stack(run, _REHEARSAL_STACK_BYTES)
