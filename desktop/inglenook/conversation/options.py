"""The choices that shape a reply. Chats and presets store them; the engine follows them."""

from dataclasses import dataclass, fields, replace

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.units import number_text

SAMPLING_RANGES: dict[str, tuple[float, float]] = {
    "temperature": (0, 5),
    "top_k": (0, 1_000_000),
    "top_p": (0, 1),
    "min_p": (0, 1),
    "repeat_penalty": (0.1, 5),
    "presence_penalty": (-2, 2),
    "frequency_penalty": (-2, 2),
    "repeat_last_n": (-1, 1_000_000),
    "dry_multiplier": (0, 5),
    "dry_base": (1, 4),
    "dry_allowed_length": (1, 100),
    "dry_penalty_last_n": (-1, 1_000_000),
}


def _bound(value: float) -> str:
    return number_text(value, 0 if value == int(value) else None)


@dataclass(frozen=True)
class Sampling:
    """What is None takes the model's own default, or else ours."""

    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repeat_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    repeat_last_n: int | None = None  # how many tokens the repeat penalty looks back over; -1 is the whole reply
    # DRY ("don't repeat yourself") penalizes a token that would lengthen a repeated phrase. 0 turns it off.
    dry_multiplier: float | None = None
    dry_base: float | None = None
    dry_allowed_length: int | None = None
    dry_penalty_last_n: int | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in SAMPLING_RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise UserError(
                    tr(
                        "{name} is {value}. Choose a value from {low} to {high}.",
                        name=name,
                        value=str(value),
                        low=_bound(low),
                        high=_bound(high),
                    )
                )

    def over(self, defaults: "Sampling") -> "Sampling":
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(defaults, **{name: value for name, value in given.items() if value is not None})


DEFAULT_SAMPLING = Sampling(
    temperature=0.7,
    top_k=40,
    top_p=0.95,
    min_p=0.05,
    repeat_penalty=1.0,
    presence_penalty=0.0,
    frequency_penalty=0.0,
    repeat_last_n=64,
    dry_multiplier=0.0,
    dry_base=1.75,
    dry_allowed_length=2,
    dry_penalty_last_n=2048,
)


@dataclass(frozen=True)
class ChatOptions:
    system: str = ""
    sampling: Sampling = Sampling()
    thinking: bool | None = None
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    schema: str = ""  # a JSON Schema that every answer must fit
    effort: str = ""  # of reasoning, for the templates that have levels of it
    thinking_budget: int | None = None  # tokens of reasoning, after which the model is made to answer
    documents: tuple[str, ...] = ()  # the names of the collections that are searched for each question
    tools: tuple[str, ...] = ()  # what the model may call: a server's name for all its tools, or SERVER/TOOL
    folder: str = ""  # that of the folder tools
