"""What a chat gets unless it says otherwise: a system prompt, the model's sampling, and the presets on offer."""

from dataclasses import replace
from pathlib import Path

from inglenook.base.i18n import tr
from inglenook.chats.tree import Project
from inglenook.config.settings import Settings
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.gguf_format.header import read_header
from inglenook.models.library import LocalModel

# A preset leaves sampling to the model unless that is its point: makers tune it for each model.
BUILT_IN_PRESETS = {
    tr("Brief"): ChatOptions("Answer in as few words as the question allows. Leave out introductions and summaries."),
    tr("Creative writer"): ChatOptions(
        "You are a skilled writer. Prefer concrete detail to cliché, vary your sentences, and follow the style that "
        "the user asks for.",
        Sampling(temperature=1.0, dry_multiplier=0.8),
    ),
    tr("Programmer"): ChatOptions(
        "You are an experienced programmer. Give working code first, in a code block that names its language, and "
        "then explain only what is not obvious. Say so when you are unsure that a function exists."
    ),
    tr("Proofreader"): ChatOptions(
        "Correct the spelling, grammar and punctuation of each text that the user sends. Keep its language, meaning "
        "and tone. Reply with the corrected text, and then list what you changed.",
        Sampling(temperature=0.3),
    ),
    tr("Tutor"): ChatOptions(
        "You are a patient tutor. Explain one step at a time, in plain words and with an example. End with one short "
        "question that checks whether the user has understood."
    ),
}


def presets(settings: Settings) -> dict[str, ChatOptions]:
    """A preset of the user's takes the place of a built-in one of the same name."""
    return BUILT_IN_PRESETS | settings.presets


def as_preset(options: ChatOptions) -> ChatOptions:
    """A preset holds no documents and no tools, so that choosing one never lets a model reach anything."""
    return replace(options, documents=(), tools=(), folder="")


def with_preset(options: ChatOptions, preset: ChatOptions) -> ChatOptions:
    return replace(preset, documents=options.documents, tools=options.tools, folder=options.folder)


def sampling_defaults(model: LocalModel) -> Sampling:
    """This reads the model's file, but does not load it."""
    from inglenook.engine.decode.sampling import model_defaults

    return model_defaults(read_header(Path(model.path)))


def default_prompt(settings: Settings, model: str) -> str:
    return settings.model_prompts.get(model, "").strip() or settings.system_prompt.strip()


def instructed(options: ChatOptions, project: Project | None, settings: Settings, model: str) -> ChatOptions:
    """A project's instructions come before the chat's own. With neither, the default for the model applies.

    So does the model's thinking switch, unless the chat has its own.
    """
    thinking = settings.model_thinking.get(model) if options.thinking is None else options.thinking
    given = [text for text in (project.instructions if project else "", options.system) if text.strip()]
    return replace(options, system="\n\n".join(given) or default_prompt(settings, model), thinking=thinking)
