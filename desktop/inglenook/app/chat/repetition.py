"""Noticing that a text which is being written has begun to repeat itself.

It looks for two things: an end that is one stretch over and over, and a long run of sentences that have each been said
twice before. The limits lie above what refrains, tables and code need, and rise for repetition that was asked for.
"""

import bisect
import itertools
import re
from collections import Counter

from inglenook.base.text import sentences_of

_LOOK_EVERY = 100  # characters, as all lengths here
_PROBE = 40
_PERIODS_TRIED = 12
# A stretch is a loop once it has come so often, over so many characters.
_ENOUGH = (6, 600), (4, 1400)
_ENOUGH_STALE = 1500
_ALLOWED_IN_DOUBT = 4000  # in code and tables, and where the question may have asked for it
_MOST_ALLOWED = 30_000
_ENDS_OF_QUESTION = 300  # a count stands before or after what was pasted
_LIST_NUMBER = re.compile(r"(?<=\n)[ \t*]*\d{1,4}[.)]\**[ \t]")
_WORD = re.compile(r"[^\W\d_]+")
_LEAST_SENTENCE = 4


class Repetition:
    def __init__(self, question: str, *, has_looped: bool = False) -> None:
        """A reply that `has_looped` before gets no benefit of the doubt."""
        self._question = question.casefold()
        ends = f"{question[:_ENDS_OF_QUESTION]} {question[-_ENDS_OF_QUESTION:]}"
        counts = (int(re.sub(r"\D", "", one)) for one in re.findall(r"\d{1,3}[,.]000|\d{1,5}", ends))
        self._count_asked = max(counts, default=0)
        self._has_looped = has_looped
        self.length = 0
        self._unread = ""
        self._text = ""  # without the numbers of lists, which go on counting through a loop
        self._removed = [(0, 0)]  # places in that text, each with how much has been removed up to there
        self._said = Counter[str]()
        self._sentences_end = 0
        self._is_in_code = False
        self._repeated_from = 0  # every sentence since there has been said before
        self._stale: list[str] = []  # the latest sentences, as far as they have been said twice before

    def add(self, text: str) -> int | None:
        """If the text now loops, return how many characters come before its first repeat."""
        self.length += len(text)
        self._unread += text
        if len(self._unread) < _LOOK_EVERY:
            return None
        self._read()
        kept = self._before_repeated_end() or self._before_stale_sentences()
        if kept is None:
            return None
        return kept + self._removed[bisect.bisect_left(self._removed, (kept, 0)) - 1][1]

    def _read(self) -> None:
        """A line that has only begun waits, since its number may be incomplete."""
        newline = self._unread.rfind("\n", -12)
        end = newline if newline >= 0 else len(self._unread)
        first, *rest = _LIST_NUMBER.split(self._unread[:end])
        self._text += first
        for number, piece in zip(_LIST_NUMBER.findall(self._unread[:end]), rest, strict=True):
            self._removed.append((len(self._text), self._removed[-1][1] + len(number)))
            self._text += piece
        self._unread = self._unread[end:]
        *whole, last = sentences_of(self._text[self._sentences_end :]) or [""]
        for sentence in [*whole, last] if len(last) > _ENOUGH_STALE else whole:
            self._count(sentence)

    def _count(self, sentence: str) -> None:
        self._sentences_end += len(sentence)
        words = sentence.strip()
        self._is_in_code ^= words.startswith("```")
        if len(words) < _LEAST_SENTENCE and not self._is_in_code:
            return
        times = 0 if self._is_in_code or words.startswith("|") else self._said[words]
        self._said[words] += 1
        if not times:
            self._repeated_from = self._sentences_end
        if times < 2:
            self._stale.clear()
        else:
            self._stale.append(sentence)

    def _allowed(self, stretch: str) -> int:
        """Return over how many characters a stretch may be repeated before that is a loop."""
        words = _WORD.findall(stretch.casefold() * 3)[1:-1]
        is_from_question = all(word in self._question for word in words)
        counted = (self._count_asked + 2) * len(stretch)
        if self._has_looped:
            return 0
        if is_from_question:
            return max(_ALLOWED_IN_DOUBT, min(counted, _MOST_ALLOWED))
        return _ALLOWED_IN_DOUBT if self._is_in_code or "|" in stretch else min(counted, _ALLOWED_IN_DOUBT)

    def _ends_in_period(self, period: int, length: int) -> bool:
        text = self._text
        return length <= len(text) and text[period - length :] == text[-length:-period]

    def _before_repeated_end(self) -> int | None:
        text = self._text
        end = len(text)
        for _ in range(_PERIODS_TRIED):
            found = text.rfind(text[-_PROBE:], max(0, len(text) - _MOST_ALLOWED // 4), end - 1)
            if found < 0:
                return None
            end = found + _PROBE
            period = len(text) - end
            enough = min(max(times * period, length) for times, length in _ENOUGH)
            if period > 0 and self._ends_in_period(period, enough):
                allowed = self._allowed(text[-period:])
                return (
                    self._end_of_first(period, enough) if self._ends_in_period(period, max(enough, allowed)) else None
                )
        return None

    def _end_of_first(self, period: int, known: int) -> int:
        """Return the end of the stretch's first appearance, moved on to the end of a sentence if it has one."""
        lengths = range(known, len(self._text) + 1)
        longest = lengths[bisect.bisect_left(lengths, True, key=lambda one: not self._ends_in_period(period, one)) - 1]
        end = len(self._text) - longest + period
        before = max(0, end - 2)  # so that a sentence which ends just there is seen to
        *whole, _ = sentences_of(self._text[before : end + period])
        ends = itertools.accumulate(map(len, whole), initial=before)
        return next((one for one in ends if one >= end), end)

    def _before_stale_sentences(self) -> int | None:
        length = sum(map(len, self._stale))
        is_loop = length >= _ENOUGH_STALE and length >= self._allowed("".join(dict.fromkeys(self._stale)))
        return self._repeated_from if is_loop else None
