"""What the window, the commands and the API do with sound. Its parts are imported when they are first used."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from inglenook.app.voice.speech_models import SpeechModels, Urgency
from inglenook.app.voice.transcripts import Transcripts, pieces_of
from inglenook.app.voice.words import Words
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.paths import is_network_path
from inglenook.base.tasks import Task
from inglenook.conversation.parts import Passage
from inglenook.inference.request import Priority
from inglenook.models.library import LocalModel
from inglenook.speech.devices import open_device
from inglenook.speech.language import language_of
from inglenook.speech.phrases import Phrase
from inglenook.speech.sound import Sound

if TYPE_CHECKING:
    from inglenook.app.voice.card import SoundCard
    from inglenook.app.voice.listener import Listener
    from inglenook.app.voice.narration import Narration, Source
    from inglenook.speech.sound_card import Opener

MAX_SPOKEN_CHARACTERS = 100_000  # about two hours
_POLL_S = 0.05


class Voice:
    def __init__(self, models: SpeechModels, journals: Path) -> None:
        self.models = models
        self.transcripts = Transcripts(models, journals)
        self.open_device: Opener = open_device

    def _say(
        self, voice: LocalModel | None, speed: float, task: Task, urgency: Urgency, text: str, context: str
    ) -> Sound:
        from inglenook.speech import piper, system_voice

        language = language_of(context, self.models.language or "en")
        if voice and language == "en":
            return self.models.call(voice, task, urgency, piper.synthesise, text, speed)
        return system_voice.synthesise(text, language, speed)

    def sounds_of(
        self, text: str, voice: LocalModel | None, speed: float, task: Task, priority: Priority
    ) -> Iterator[Sound]:
        """Yield a Markdown text's sound, sentence by sentence. With no `voice`, it is the system's."""
        from inglenook.app.voice.script import Script, language_sample

        if len(text) > MAX_SPOKEN_CHARACTERS:
            raise UserError(
                tr(
                    "The text has over {limit} characters, which is the limit. Split it into parts.",
                    limit=MAX_SPOKEN_CHARACTERS,
                )
            )
        if not (sentences := Script().sentences(text, is_whole=True)):
            raise UserError(tr("The text has no words to say. Give some."))
        for at, sentence in enumerate(sentences):
            task.check()
            yield self._say(voice, speed, task, priority, sentence.spoken, language_sample(sentences, at))

    def speakers(self) -> "SoundCard":
        from inglenook.app.voice.card import SoundCard

        return SoundCard(self.open_device, plays=True)

    def play(self, sounds: Iterator[Sound], task: Task) -> None:
        with self.speakers() as card:

            def wait_for(position: int) -> None:
                while card.position < position:
                    card.check()
                    task.sleep(_POLL_S)

            number = -1
            for sound in filter(lambda one: one.samples, sounds):
                wait_for((number := card.play(sound)) - 1)
            wait_for(number + 1)
            task.sleep(4 * _POLL_S)  # the device still holds the last of it

    def play_from(self, passage: Passage, from_s: float, task: Task) -> None:
        if is_network_path(passage.path):
            raise UserError(tr("The recording is on another computer. Open it there, at this time."))
        pieces = pieces_of(Path(passage.path), passage.name, from_s, task, only_speech=False)
        self.play((piece.phrase.sound for piece in pieces if piece.phrase), task)

    def narration(self, source: "Source", card: "SoundCard", *, hurries: bool) -> "Narration":
        """Stopping it cancels no sentence, since that would kill the voice's child and delay the next reply."""
        from inglenook.app.voice.narration import Narration

        return Narration(source, card, partial(self._say, self.models.voice, 1, Task(), "live"), hurries=hurries)

    def listener(self, tell: Callable[[Words], None], *, converses: bool) -> tuple["Listener", Callable[[Task], None]]:
        """Return it with the work that runs it. Nothing is opened until then."""
        from inglenook.app.voice.listener import Listener
        from inglenook.speech import piper, recogniser

        model, voice = self.models.recogniser, self.models.voice
        assert model
        calls = Task()

        def recognise(phrase: Phrase) -> str:
            return self.models.call(model, calls, "live", recogniser.recognise, phrase, self.models.language).text

        def load() -> None:
            self.models.call(model, calls, "person", recogniser.load)
            if converses and voice:
                self.models.call(voice, calls, "person", piper.load)

        def run(task: Task) -> None:
            with task.interrupting(calls.cancel):
                listener.run(load, task)

        listener = Listener(self.open_device, recognise, tell, converses=converses)
        return listener, run
