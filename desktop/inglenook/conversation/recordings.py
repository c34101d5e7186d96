"""A recording as an attachment: a transcript whose lines begin with their times."""

import re

_ENDING = re.compile(
    r"(?i)\.(?:3gp|aac|aiff?|amr|avi|caf|flac|m4[abv]|mk[av]|mov|mp[34]|mpe?g|mpga|og[agv]|opus|wav|web[am]|wm[av])$"
)
TIME_MENTION = re.compile(r"(?<![\d:])(\d{1,3}:\d\d(?::\d\d)?)(?![\d:])\)?")
_TIME = re.compile(r"^\((?:(\d{1,3}):)?(\d\d?):(\d\d)\) ", re.MULTILINE)


def is_recording(name: str) -> bool:
    return bool(_ENDING.search(name))


def time_text(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def timed_line(seconds: float, text: str) -> str:
    """Square brackets would look like a citation to a model."""
    return f"({time_text(seconds)}) {text}\n"


def time_of(passage: str, wording: str = "") -> int | None:
    """Return the second at which the line with `wording` begins, or else the passage."""
    line_start = passage.rfind("\n", 0, max(0, passage.find(wording))) + 1
    if not (found := _TIME.search(passage, line_start)):
        return None
    hours, minutes, seconds = map(int, found.groups("0"))
    return hours * 3600 + minutes * 60 + seconds
