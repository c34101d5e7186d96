"""Transcribing a recording of any length in level memory. A journal on disk lets it go on after a kill."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from inglenook.app.voice.speech_models import SpeechModels
from inglenook.base.child import Child, ChildFailed
from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.json_files import fingerprint
from inglenook.base.paths import PRIVATE_FOLDER
from inglenook.base.tasks import Progress, Stage, Task
from inglenook.base.text import well_formed
from inglenook.base.units import GIB
from inglenook.conversation.parts import FilePart
from inglenook.conversation.recordings import time_text
from inglenook.inference.request import Priority
from inglenook.models.library import LocalModel
from inglenook.speech import recogniser, recording
from inglenook.speech.language import language_of
from inglenook.speech.phrases import SHORT_PAUSE_S
from inglenook.speech.transcript import Transcript

_DECODING_TIMEOUT_S = 600  # going on from the end of a long recording decodes all of it in one call
_KEPT_S = 7 * 24 * 3600
_MISSING_S = 3  # a length that is only reckoned from the bit rate is a little off
_MISSING_SHARE = 0.03


def pieces_of(
    source: Path | bytes, name: str, from_s: float, task: Task, *, only_speech: bool
) -> Iterator[recording.Piece]:
    if isinstance(source, Path) and not source.is_file():
        raise UserError(tr("{name} is not there. Check the path {path}.", name=name, path=well_formed(str(source))))
    try:
        with Child(_DECODING_TIMEOUT_S, 2 * GIB, takes_spare=False) as child:
            child.call(task, recording.open_recording, source, name, from_s, only_speech)
            while piece := child.call(task, recording.next_piece):
                yield piece
    except ChildFailed as cause:
        message = tr("{name} could not be read ({cause}). Save it again, as MP3 or WAV.", name=name, cause=cause)
        raise UserError(message) from None


def waiting_recording(path: Path) -> FilePart:
    """Return what stands in a draft until the transcript is ready."""
    return FilePart(well_formed(path.name), "", well_formed(str(path.absolute())), is_untranscribed=True)


class _Journal:
    """One line for each phrase. With no path, or on a full disk, it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._has_lines = False

    def read(self) -> list[Transcript]:
        parts: list[Transcript] = []
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines() if self._path else ():
                with suppress(msgspec.DecodeError):  # a kill has cut it off, and its phrase was heard again
                    part = msgspec.json.decode(line, type=Transcript)
                    is_repeat = parts and part.duration_s < parts[-1].duration_s + SHORT_PAUSE_S  # of a second run
                    parts += [] if is_repeat else [part]
        self._has_lines = bool(parts)
        return parts

    def add(self, part: Transcript) -> None:
        """Once it has been erased or has failed, it takes no more, since later lines would leave a gap."""
        if self._path:
            try:
                if self._has_lines:
                    self._path.stat()
                self._path.parent.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
                with self._path.open("ab") as file:
                    file.write(b"\n" + msgspec.json.encode(part))
                self._has_lines = True
            except OSError:
                self._path = None


class Transcripts:
    def __init__(self, models: SpeechModels, folder: Path) -> None:
        self._models = models
        self._folder = folder

    def forget(self, path: Path | None = None) -> None:
        """Erase what is unfinished of one recording, or of all."""
        shutil.rmtree(self._folder_of(path) if path else self._folder, ignore_errors=True)

    def _forget_old(self) -> None:
        with suppress(OSError):
            for journal in self._folder.glob("*/*"):
                if journal.stat().st_mtime < time.time() - _KEPT_S:
                    journal.unlink()

    def _folder_of(self, path: Path) -> Path:
        return self._folder / fingerprint(str(path.absolute()))

    def _journal(self, path: Path, model: LocalModel, language: str) -> _Journal:
        with suppress(OSError):  # the decoder will name the cause
            stamp = path.stat().st_size, path.stat().st_mtime_ns
            return _Journal(self._folder_of(path) / fingerprint(stamp, model.name, language))
        return _Journal(None)

    def _transcribe(
        self,
        source: Path | bytes,
        name: str,
        model: LocalModel,
        language: str,
        journal: _Journal,
        task: Task,
        priority: Priority,
    ) -> Transcript:
        if model.role != "speech" and not model.problem:
            raise UserError(tr("{model} is not a speech model. Name one that is.", model=model.title))
        parts = journal.read()
        decoded_s = declared_s = 0.0
        for piece in pieces_of(source, name, parts[-1].duration_s if parts else 0, task, only_speech=True):
            decoded_s, declared_s = piece.decoded_s, piece.declared_s
            task.forward(Progress(Stage.TRANSCRIBING, piece.phrase.start_s if piece.phrase else decoded_s, declared_s))
            if piece.phrase:
                parts.append(self._models.call(model, task, priority, recogniser.recognise, piece.phrase, language))
                task.check()
                journal.add(parts[-1])
        whole = replace(Transcript.of_all(parts), duration_s=round(decoded_s, 2))
        if declared_s - decoded_s > max(_MISSING_S, _MISSING_SHARE * declared_s):
            read, length = time_text(decoded_s), time_text(declared_s)
            damage = tr(
                "The file is damaged or cut off: only {read} of its {length} could be heard.", read=read, length=length
            )
            whole = replace(whole, left_out=(damage,))
        return replace(whole, language=whole.language or language or (whole.text and language_of(whole.text)))

    def of_upload(self, data: bytes, name: str, model: LocalModel, language: str, task: Task) -> Transcript:
        return self._transcribe(data, name, model, language, _Journal(None), task, "program")

    def of_file(self, path: Path, model: LocalModel, language: str, task: Task, *, resumes: bool = True) -> Transcript:
        self._forget_old()
        journal = self._journal(path, model, language) if resumes else _Journal(None)
        transcript = self._transcribe(path, well_formed(path.name), model, language, journal, task, "person")
        self.forget(path)
        return transcript

    def attachment(self, file: FilePart, task: Task, *, resumes: bool = True) -> FilePart:
        """Transcribe what `waiting_recording` gave. A temporary chat's leaves no journal, and so never `resumes`."""
        transcript = self.of_file(Path(file.path), self._models.needed_recogniser(), "", task, resumes=resumes)
        if not transcript.segments:
            raise UserError(tr("Nobody speaks in {name}, so there is nothing to transcribe.", name=file.name))
        return transcript.as_part(file.name, file.path)
