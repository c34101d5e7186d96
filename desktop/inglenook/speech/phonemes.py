"""English words as the phonemes that Piper's voices were trained on, which are espeak's British ones.

They come from misaki's dictionaries. Rules cover endings, compounds, initials, and names that those lack.
"""

import re
import unicodedata
from functools import cache

import msgspec

from inglenook.base.bundled import bundled_folder
from inglenook.speech.english import in_words

_FROM_MISAKI = str.maketrans(
    {"A": "eɪ", "I": "aɪ", "W": "aʊ", "Y": "ɔɪ", "Q": "əʊ", "ʤ": "dʒ", "ʧ": "tʃ", "ᵊ": "ə", "a": "æ"}
)
_VOWELS = "AIQWYaiuɐɑɒɔəɛɜɪʊʌ"
_WEAK_FORMS = {"a": "ɐ", "an": "ɐn", "to": "tə", "the": "ðə", "I": "I"}
_BEFORE_A_VOWEL = {"to": "tʊ", "the": "ðɪ"}
_BEFORE_A_VERB = frozenset(
    [
        "to",
        "i",
        "you",
        "we",
        "they",
        "can",
        "could",
        "will",
        "would",
        "should",
        "must",
        "may",
        "might",
        "please",
        "not",
        "don't",
    ]
)
_BEFORE_A_NOUN = frozenset(
    ["a", "an", "the", "this", "that", "its", "his", "her", "their", "our", "your", "my", "of", "for", "in"]
)
_TOKEN = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])(?:'[a-z]+)?|[A-Za-z][a-z]*(?:'[a-z]+)*|[.,;:!?]")
_PAUSE = re.compile(r"[()\[\]—–…]| - ")
_MOST_LETTERS = 40
_LEAST_PART_LETTERS = 3
_MOST_INITIALS = 5
_ENDINGS = {"ing": "ɪŋ", "ly": "li", "er": "ə", "est": "ɪst", "ness": "nəs", "able": "əbᵊl", "'ll": "ᵊl", "'d": "d"}
# The first that matches at each place. "V" stands for a vowel letter, and "C" for a consonant.
_SPELLING = (
    "tion:ʃən sion:ʒən igh:I tch:ʧ sch:sk ch:ʧ sh:ʃ th:θ ph:f ck:k ng:ŋ qu:kw wh:w ee:iː ea:iː oo:uː ou:W ow:Q oa:Q "
    "ai:A ay:A ei:A ey:i oi:Y oy:Y au:ɔː aw:ɔː ie:iː ar(?!V):ɑː or(?!V):ɔː er$:ə [eiu]r(?!V):ɜː a(?=Ce$):A i(?=Ce$):I "
    "o(?=Ce$):Q u(?=Ce$):uː (?<=VC)e$: a$:ə o$:Q [eiy]$:i u$:uː c(?=[eiy]):s y(?=V):j a:a e:ɛ [iy]:ɪ o:ɒ u:ʌ c+:k q:k "
    "x:ks j:ʤ g+:ɡ r+:ɹ"
)
_SPELLING_RULES = [
    (re.compile(pattern.replace("V", "[aeiouy]").replace("C", "[^aeiouy]")), sounds)
    for pattern, sounds in (rule.split(":") for rule in _SPELLING.split())
]
Entry = str | dict[str, str | None]  # the latter by part of speech


@cache
def dictionary() -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for file in ("more-pronunciations.json", "pronunciations.json"):
        entries |= msgspec.json.decode((bundled_folder() / file).read_bytes())
    return entries


def _listed(word: str, part_of_speech: str = "DEFAULT") -> str:
    found = dictionary().get(word) or dictionary().get(word.lower()) or dictionary().get(word.capitalize()) or ""
    return found if isinstance(found, str) else found.get(part_of_speech) or found.get("DEFAULT") or ""


def _with_s(sounds: str) -> str:
    return sounds + ("ɪz" if sounds[-1] in "szʃʒʧʤ" else "s" if sounds[-1] in "ptkfθ" else "z")


def _with_ed(sounds: str) -> str:
    return sounds + ("ɪd" if sounds[-1] in "td" else "t" if sounds[-1] in "pkfθsʃʧ" else "d")


def _inflected(word: str) -> str:
    for ending in ("'s", "s", "es", "ed", *_ENDINGS):
        if (stem := word.removesuffix(ending)) != word and len(stem) > 1:
            undoubled = re.sub(r"(.)\1$", r"\1", stem)
            with_e = f"{stem}e" if ending[0] in "aei" else stem
            if sounds := next(filter(None, map(_listed, (with_e, stem, undoubled, re.sub("i$", "y", stem)))), ""):
                if ending in _ENDINGS:
                    return sounds + _ENDINGS[ending]
                return _with_ed(sounds) if ending == "ed" else _with_s(sounds)
    return ""


def _compound(word: str) -> str:
    for at in range(len(word) - _LEAST_PART_LETTERS, _LEAST_PART_LETTERS - 1, -1):
        if (first := _listed(word[:at])) and (second := _listed(word[at:]) or _inflected(word[at:])):
            return first + second.replace("ˈ", "ˌ")
    return ""


def _by_spelling(word: str) -> str:
    word = re.sub(r"([^aeiou])\1|'", r"\1", word)
    sounds = ""
    at = 0
    while at < len(word):
        matches = ((found, said) for pattern, said in _SPELLING_RULES if (found := pattern.match(word, at)))
        found, said = next(matches, (None, word[at]))
        sounds += said
        at = found.end() if found else at + 1
    return re.sub(f"(?=[{_VOWELS}])", "ˈ", sounds, count=1)


def _initials(letters: str) -> str:
    *first, last = (_listed(letter) for letter in letters.upper())
    return "".join(first).replace("ˈ", "ˌ") + last


def _word(word: str, before: str) -> str:
    stem = word.removesuffix("s").removesuffix("'")
    if word != stem and len(stem) > 1 and stem.isupper():
        return _with_s(_word(stem, before))
    is_initials = word.isupper() and word.isalpha() and (len(word) <= 3 or not _listed(word))
    if is_initials and len(word) <= _MOST_INITIALS and word not in ("NOT", "AND", "THE", "ALL", "RAM"):
        return _initials(word)
    part_of_speech = "VERB" if before in _BEFORE_A_VERB else "NOUN" if before in _BEFORE_A_NOUN else "DEFAULT"
    small = word.lower()
    if sounds := _listed(word, part_of_speech) or _inflected(small):
        return sounds
    return (
        (_compound(small) or _by_spelling(small)) if re.search("[aeiouy]", small) else _initials(small.replace("'", ""))
    )


def phonemes_of(text: str) -> str:
    plain = unicodedata.normalize("NFKD", in_words(text.replace("’", "'")))
    plain = "".join(letter for letter in _PAUSE.sub(",", plain) if not unicodedata.combining(letter))
    words = [word[:_MOST_LETTERS] for word in _TOKEN.findall(plain)]
    befores = ["", *map(str.lower, words)]
    sounds = [_word(word, before) if word[0].isalpha() else word for word, before in zip(words, befores, strict=False)]
    for at, (word, following) in enumerate(zip(words, sounds[1:], strict=False)):
        weak = word.lower() if word != "I" and (word != "A" or (at == 0 and words[1].islower())) else word
        if following[:1].isalpha() and weak in _WEAK_FORMS:
            is_before_a_vowel = following.lstrip("ˈˌ")[:1] in _VOWELS
            sounds[at] = (is_before_a_vowel and _BEFORE_A_VOWEL.get(weak)) or _WEAK_FORMS[weak]
    said = re.sub(r"(?: [.,;:!?])* ([.,;:!?])", r"\1", " ".join(sounds)).lstrip(".,;:!? ")
    return said.replace("ɛː", "eə").translate(_FROM_MISAKI)
