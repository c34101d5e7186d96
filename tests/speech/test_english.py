import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.base.errors import UserError
from inglenook.speech.english import in_words
from inglenook.speech.language import language_code, language_of
from inglenook.speech.phonemes import phonemes_of


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("1,204 people", "one thousand two hundred and four people"),
        ("It is 3.14.", "It is three point one four."),
        ("in 1905, 1984 and 2007", "in nineteen oh five, nineteen eighty four and two thousand and seven"),
        ("the 1990s", "the nineteen nineties"),
        ("2024-03-05", "March fifth, twenty twenty four"),
        ("on 22 June", "on the twenty second of June"),
        ("July 4, 1776", "July fourth, seventeen seventy six"),
        ("at 9:05 pm or 14:00", "at nine oh five P-M or fourteen o'clock"),
        ("$1.50, €1 or £3 million", "one dollar and fifty cents, one euro or three million pounds"),
        ("-5 °C", "minus five degrees Celsius"),
        ("10–20%", "ten to twenty percent"),
        ("1 km, 2 km", "one kilometre, two kilometres"),
        ("3/4 and ½", "three quarters and one half"),
        ("the 21st", "the twenty first"),
        ("6 × 7 = 42", "six times seven equals forty two"),
        ("Python 3.12.1", "Python three point twelve point one"),
        ("Dr. Lee, e.g. at example.com", "Doctor Lee, for example at example dot com"),
        ("007", "zero zero seven"),
    ],
)
def test_it_is_said_as_a_person_would(written, said):
    assert in_words(written) == said


@settings(max_examples=300)
@given(st.text("0123456789 ,.:/-–$€%'sthamp°CAZé", max_size=40))
def test_no_digit_is_left_and_any_text_has_phonemes(text):
    assert not re.search("[0-9]", in_words(text))
    assert not re.search("[A-Z0-9]", phonemes_of(text))


@pytest.mark.parametrize(
    ("text", "phonemes"),
    [
        ("the apple", "ðɪ ˈæpəl"),
        ("a record to record", "ɐ ɹˈɛkɔːd tə ɹɪkˈɔːd"),
        ("GPUs", "dʒˌiːpˌiːjˈuːz"),
        ("Zorbin's", "zˈɔːbɪnz"),
        ("Wait (really)...", "wˈeɪt, ɹˈɪəli."),
    ],
)
def test_words_get_their_sounds(text, phonemes):
    assert phonemes_of(text) == phonemes


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The capital of France is Paris.", "en"),
        ("Canberra.", "en"),
        ("To boil an egg,", "en"),
        ("We met at the café in La Paz.", "en"),
        ("Die Hauptstadt ist Wien.", "de"),
        ("Das ist ein kleines Haus, und es steht am See.", "de"),
        ("La casa está junto al lago, pero nadie vive allí.", "es"),
        ("这座房子在湖边，但是没有人住。", "zh"),
    ],
)
def test_a_texts_language_is_told(text, language):
    assert language_of(text) == language


def test_a_language_is_named_by_its_code():
    assert list(map(language_code, ["de-AT", " EN ", "auto", ""])) == ["de", "en", "", ""]
    with pytest.raises(UserError, match="such as en or de"):
        language_code("German")
