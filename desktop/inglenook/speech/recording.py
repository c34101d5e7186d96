"""What a child is asked of one recording: its phrases or its sound, piece after piece."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.speech.decoding import Decoder
from inglenook.speech.phrases import Phrase, PhraseCutter
from inglenook.speech.sound import Sound

MAX_HOURS = 24
_LONG_PAUSE_S = 3
_LONG_PHRASE_S = 20
_REPORT_EVERY_S = 60  # of a recording in which nobody speaks

_open: list[Iterator["Piece"]] = []  # the one recording of this child


@dataclass(frozen=True)
class Piece:
    phrase: Phrase | None
    decoded_s: float
    declared_s: float


def _phrases(decoder: Decoder, from_s: float) -> Iterator[Phrase | None]:
    from inglenook.speech.activity import ActivityDetector

    detector = ActivityDetector()
    cutter = PhraseCutter(_LONG_PAUSE_S, _LONG_PHRASE_S, from_s)
    reported_s = from_s
    for block in decoder.blocks(from_s):
        yield from filter(None, map(cutter.take, detector.frames(block)))
        if decoder.decoded_s > reported_s + _REPORT_EVERY_S:
            reported_s = decoder.decoded_s
            yield None
    yield cutter.end()


def _pieces(source: Path | bytes, name: str, from_s: float, only_speech: bool) -> Iterator[Piece]:
    decoder = Decoder(source, name)
    whole = (Phrase(0, Sound(block)) for block in decoder.blocks(from_s))
    for phrase in _phrases(decoder, from_s) if only_speech else whole:
        if decoder.decoded_s > MAX_HOURS * 3600:
            raise UserError(
                tr(
                    "{name} is longer than {hours} hours, which is the limit. Split it into parts.",
                    name=name,
                    hours=MAX_HOURS,
                )
            )
        yield Piece(phrase, decoder.decoded_s, decoder.declared_s)


def open_recording(source: Path | bytes, name: str, from_s: float, only_speech: bool) -> None:
    _open[:] = [_pieces(source, name, from_s, only_speech)]


def next_piece() -> Piece | None:
    return next(_open[0], None)
