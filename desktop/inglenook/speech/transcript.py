"""What was said and when, and the forms in which that is given."""

import html
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from inglenook.conversation.parts import FilePart
from inglenook.conversation.recordings import timed_line

_PAGE_S = 60  # a citation names a stretch of about this length


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Transcript:
    segments: tuple[Segment, ...] = ()
    language: str = ""
    duration_s: float = 0  # how far the recording has been heard
    left_out: tuple[str, ...] = ()

    @classmethod
    def of_all(cls, parts: Sequence["Transcript"]) -> "Transcript":
        languages = Counter(part.language for part in parts if part.language and part.segments)
        return cls(
            tuple(segment for part in parts for segment in part.segments),
            max(languages, key=languages.__getitem__, default=""),
            max((part.duration_s for part in parts), default=0),
        )

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments)

    def as_srt(self) -> str:
        return "".join(f"{at}\n{_times(one, ',')}\n{one.text}\n\n" for at, one in enumerate(self.segments, 1))

    def as_vtt(self) -> str:
        cues = (f"{_times(one, '.')}\n{html.escape(one.text, quote=False)}\n\n" for one in self.segments)
        return "WEBVTT\n\n" + "".join(cues)

    def as_part(self, name: str, path: str) -> FilePart:
        stretches = groupby(self.segments, lambda segment: segment.start // _PAGE_S)
        pages = ["".join(timed_line(one.start, one.text) for one in segments) for _, segments in stretches]
        starts = (0, *accumulate(map(len, pages[:-1])))
        return FilePart(name, "".join(pages).rstrip("\n"), path, page_starts=starts, left_out=self.left_out)


def _clock(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{point}{milliseconds:03}"


def _times(segment: Segment, point: str) -> str:
    return f"{_clock(segment.start, point)} --> {_clock(segment.end, point)}"
