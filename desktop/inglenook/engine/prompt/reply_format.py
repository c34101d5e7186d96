"""How the reply to one prompt will be written: what the sampler holds it to, and what the output parser expects."""

from dataclasses import dataclass

from inglenook.conversation.message import Message
from inglenook.engine.llama.bridge import NativeSession, SessionFacts
from inglenook.engine.prompt.traits import Traits
from inglenook.inference.text_stream import THINK, ReasoningStyle


@dataclass(frozen=True)
class Thinking:
    """The markers around a reply's reasoning."""

    opener: str = THINK.opener
    closers: tuple[str, ...] = (THINK.closer,)  # the first is written when the budget runs out
    is_known: bool = False  # otherwise the template has none, and these are the commonest
    is_open: bool = False  # the prompt has opened the reasoning itself
    may_open: bool = False  # the model may start its reply with reasoning
    before_reasoning: str = "\n"
    after_reasoning: str = f"\n{THINK.closer}\n\n"
    before_answer: str = ""

    @staticmethod
    def of(facts: SessionFacts, traits: Traits, wanted: bool | None) -> "Thinking":
        opener = facts.thinking_start.strip()
        capabilities = traits.capabilities
        if not facts.thinking_ends:
            return Thinking(is_open=facts.generation_prompt.rstrip().endswith(THINK.opener))
        opened = bool(opener) and opener in facts.generation_prompt
        closed = facts.thinking_ends[0].strip() in facts.generation_prompt.rpartition(opener or "\0")[2]
        is_off = wanted is False and capabilities.switches_thinking
        # Cut off by a bare closing tag in mid-line, SmolLM3 may start a turn of the user's.
        closes_on_own_line = traits.after_reasoning == f"\n{facts.thinking_ends[0]}\n"
        return Thinking(
            traits.before_opener + opener,
            (traits.after_reasoning, *facts.thinking_ends) if closes_on_own_line else facts.thinking_ends,
            is_known=True,
            is_open=opened and not closed,
            may_open=capabilities.thinks and bool(opener) and not (opened or closed or is_off),
            before_reasoning=traits.before_reasoning,
            after_reasoning=traits.after_reasoning,
            before_answer=traits.before_answer,
        )

    @property
    def style(self) -> ReasoningStyle:
        return ReasoningStyle(self.opener or THINK.opener, self.closers[0].strip())

    @property
    def after_closer(self) -> str:
        """The markers between the end of the reasoning and the answer."""
        return self.after_reasoning.partition(self.style.closer)[2].strip()

    def written(self, reply: Message) -> str:
        """Write a stopped reply as the model wrote it."""
        if not (reply.reasoning or self.is_open):
            return self.before_answer + reply.text if reply.text else ""
        opening = "" if self.is_open else self.opener + self.before_reasoning
        if not reply.text:
            return opening + reply.reasoning
        return opening + reply.reasoning.rstrip("\n") + self.after_reasoning + reply.text


@dataclass(frozen=True)
class ReplyFormat:
    """The default is that of a raw completion: nothing but text."""

    is_chat: bool = False
    thinking: Thinking = Thinking()
    session: NativeSession | None = None  # the family's parser, and its grammar for calls
    taught_calls: NativeSession | None = None  # the same for calls that the system prompt has described
    is_json: bool = False  # llguidance holds the answer to a schema, or to a call as bare JSON
    template_text: str = ""
    stops: tuple[str, ...] = ()
    generation_prompt: str = ""
    resumed: str = ""  # stands for the start of the reply, where that is in the prompt

    @property
    def starts_in_reasoning(self) -> bool:
        thinking = self.thinking
        is_open = thinking.is_open or (bool(thinking.opener) and thinking.opener in self.resumed)
        return is_open and thinking.style.closer not in self.resumed
