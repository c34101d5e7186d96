"""The speech models and voices that are offered, and which suits a computer and a language."""

import re
from dataclasses import dataclass

from inglenook.base.i18n import tr
from inglenook.base.units import GIB, MIB

VOICES_REPO = "rhasspy/piper-voices"
_ROOMY_BYTES = 7 * GIB  # a computer that is sold with 8 GB shows a little less
_MANY_THREADS = 4


@dataclass(frozen=True)
class SpeechOffer:
    name: str
    download_bytes: int
    about: str
    languages: tuple[str, ...] = ()  # empty for Whisper, which knows 99

    def knows(self, language: str) -> bool:
        return not self.languages or language in self.languages


_EUROPEAN = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk"  # from NVIDIA's model card
PARAKEET = SpeechOffer(
    "nvidia/parakeet-tdt-0.6b-v3:Q8_0",
    2393 * MIB,
    tr("The most accurate, and the quickest to answer. For 25 European languages."),
    tuple(_EUROPEAN.split()),
)
WHISPER_SMALL = SpeechOffer("openai/whisper-small:Q8_0", 925 * MIB, tr("For 99 languages. It needs a fast processor."))
WHISPER_BASE = SpeechOffer("openai/whisper-base:Q8_0", 280 * MIB, tr("For 99 languages. It mishears more words."))
VOICES = (
    SpeechOffer(f"{VOICES_REPO}:en_US-ljspeech-medium", 61 * MIB, tr("A woman's voice, for English."), ("en",)),
    SpeechOffer(f"{VOICES_REPO}:en_US-john-medium", 61 * MIB, tr("A man's voice, for English."), ("en",)),
)


def speech_models_for(language: str, ram_bytes: int, threads: int) -> list[SpeechOffer]:
    """Return those that know the language, the most suitable first."""
    if ram_bytes < _ROOMY_BYTES:
        ranked = WHISPER_BASE, PARAKEET, WHISPER_SMALL
    elif threads < _MANY_THREADS:
        ranked = PARAKEET, WHISPER_BASE, WHISPER_SMALL
    else:
        ranked = PARAKEET, WHISPER_SMALL, WHISPER_BASE
    return [offer for offer in ranked if offer.knows(language)]


def voice_name(text: str) -> str:
    """Return the library's name for "john", for "en_US-john-medium", or for that name itself."""
    offered = (offer.name for offer in VOICES if offer.name.split("-")[-2] == text.lower())
    return next(offered, f"{VOICES_REPO}:{text}" if re.fullmatch(r"\w+-\w+-\w+", text) else text)
