"""Text as the word index takes it. SQLite itself folds case and accents, and stems English."""

import re
import threading
import unicodedata

import Stemmer

TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
# What the words depend on. An index that was made with others cannot be changed, and is built again.
VERSION = f"{unicodedata.unidata_version} {Stemmer.version()}"
MAX_QUERY_CHARACTERS = 4000
UNSPACED = re.compile(
    "[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+"
)
_CYRILLIC = re.compile("[\u0400-\u04ff]+")
_stemmer = Stemmer.Stemmer("russian")
_stemming = threading.Lock()  # a stemmer holds the word that it is working on


def _letters_and_pairs(run: re.Match[str]) -> str:
    """These scripts put no space between words, and most of their words are one or two characters."""
    return f" {' '.join([*run[0], *map(str.__add__, run[0], run[0][1:])])} "


def index_words(text: str) -> str:
    if text.isascii():
        return text
    text = UNSPACED.sub(_letters_and_pairs, unicodedata.normalize("NFKC", text).replace("\xad", ""))
    with _stemming:
        return _CYRILLIC.sub(lambda word: str(_stemmer.stemWord(word[0].lower().replace("ё", "е"))), text)


def query_terms(query: str) -> list[str]:
    """Return each word once, quoted, so that nothing typed counts as FTS5 syntax."""
    half = MAX_QUERY_CHARACTERS // 2  # a question comes before or after what was pasted with it
    short = query if len(query) <= MAX_QUERY_CHARACTERS else f"{query[:half]} {query[-half:]}"
    letters = (letter if unicodedata.category(letter)[0] in "LNM" else " " for letter in index_words(short).lower())
    return [f'"{word}"' for word in dict.fromkeys("".join(letters).split())]
