"""What the quick window can do with a text or a picture at one key. Each is an instruction that goes before it."""

from dataclasses import dataclass

from inglenook.base.i18n import Message, in_language, tr
from inglenook.base.language import Language

LANGUAGES = {
    "ar": tr("Arabic"),
    "zh": tr("Chinese"),
    "nl": tr("Dutch"),
    "en": tr("English"),
    "fr": tr("French"),
    "de": tr("German"),
    "hi": tr("Hindi"),
    "it": tr("Italian"),
    "ja": tr("Japanese"),
    "ko": tr("Korean"),
    "pl": tr("Polish"),
    "pt": tr("Portuguese"),
    "ru": tr("Russian"),
    "es": tr("Spanish"),
    "tr": tr("Turkish"),
    "uk": tr("Ukrainian"),
}


@dataclass(frozen=True)
class QuickAction:
    title: Message
    instruction: Message

    def message(self, text: str, language: Language | None) -> str:
        """The message is the user's own, so it is in their language. Quotes around the text would come back."""
        instruction = in_language(self.instruction, language)
        return f"{instruction}\n\n{text.strip()}".rstrip()


def translation(code: str) -> QuickAction:
    # Translators: this and the next four are sent to the model.
    instruction = tr("Translate this into {language}. Give only the translation.", language=LANGUAGES[code])
    return QuickAction(tr("Translate"), instruction)


OTHER_ACTIONS = (
    QuickAction(
        tr("Rewrite"),
        tr("Rewrite this so that it is clear and polite. Keep its language and all its facts. Give only the new text."),
    ),
    QuickAction(
        tr("Proofread"),
        tr(
            "Correct the spelling and grammar of this. Keep its language and its wording. Give only the corrected text."
        ),
    ),
    QuickAction(tr("Explain"), tr("Explain this briefly, in plain words.")),
    QuickAction(tr("Summarise"), tr("Summarise this in a few short points.")),
)
