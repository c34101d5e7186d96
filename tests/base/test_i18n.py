import json
import os
import pickle
import subprocess
import sys
from datetime import date, datetime

import msgspec
import pytest
from babel.messages import Catalog
from babel.messages.mofile import write_mo
from hypothesis import given, strategies

from inglenook.base import language, units
from inglenook.base.child import Child
from inglenook.base.errors import UserError, explain
from inglenook.base.i18n import dotted, shown, tr, tr_context, tr_plural
from inglenook.base.stored_text import tr_stored
from inglenook.base.tasks import Stage, Task
from inglenook.base.units import GIB

MADE_AT_IMPORT = tr("Close")
MOMENT = datetime(2025, 3, 7, 14, 5, 9).timestamp()


@pytest.fixture
def translate(tmp_path, monkeypatch):
    """Compile a catalogue, and put the window in its language."""

    def translate(locale, translations=(), context=None):
        catalogue = Catalog(locale)
        for english, translation in dict(translations).items():
            catalogue.add(english, translation, context=context)
        folder = tmp_path / locale / "LC_MESSAGES"
        folder.mkdir(parents=True)
        with (folder / "inglenook.mo").open("wb") as file:
            write_mo(file, catalogue)
        monkeypatch.setenv("INGLENOOK_LANGUAGE", locale)

    monkeypatch.setattr(language, "CATALOGUES", tmp_path)
    yield translate
    language._load.cache_clear()


def test_a_message_made_at_import_follows_the_language(translate):
    assert shown(MADE_AT_IMPORT) == "Close"
    translate("de", {"Close": "Schließen"})
    assert shown(MADE_AT_IMPORT) == "Schließen"
    assert shown(dotted("Close", "", MADE_AT_IMPORT)) == "Close · Schließen"


def test_a_language_without_a_catalogue_is_english(monkeypatch):
    monkeypatch.setenv("INGLENOOK_LANGUAGE", "../xx")
    assert shown(tr_plural("{count} file", "{count} files", 1200)) == "1,200 files"


def test_plurals_have_their_languages_forms(translate):
    translate("pl", {("{count} file", "{count} files"): ("{count} plik", "{count} pliki", "{count} plików")})
    texts = [shown(tr_plural("{count} file", "{count} files", count)) for count in (1, 3, 5, 22)]
    assert texts == ["1 plik", "3 pliki", "5 plików", "22 pliki"]


def test_a_context_tells_two_meanings_apart(translate):
    translate("de", {"Archive": "Archivieren"}, context="verb")
    assert [shown(tr_context("verb", "Archive")), shown(tr("Archive"))] == ["Archivieren", "Archive"]


@pytest.mark.parametrize("typed", ["Close", "{name} {0} {", "%s %(name)s", "<b>&"])
def test_a_users_text_stays_as_it_was_typed(translate, typed):
    translate("de", {"Close": "Schließen", "Remove {name}": "{name} entfernen"})
    text = tr("Remove {name}", name=typed)
    assert (text, shown(text), shown(typed)) == (f"Remove {typed}", f"{typed} entfernen", typed)


@pytest.mark.parametrize("translation", ["{nmae} entfernen", "{name entfernen", "{} entfernen"])
def test_a_mistyped_translation_falls_back_to_english(translate, translation):
    translate("de", {"Remove {name}": translation})
    assert shown(tr("Remove {name}", name="x")) == "Remove x"


def test_an_error_is_english_everywhere_but_in_the_window(translate):
    translate("de", {"It has {size}.": "Sie hat {size}.", "It failed. {error}": "Fehler. {error}"})
    error = UserError(tr("It failed. {error}", error=UserError(tr("It has {size}.", size=units.size_text(1.5 * GIB)))))
    english = "It failed. It has 1.5 GiB."
    text = explain(error)
    assert f"<{error}>" == f"<{english}>"
    assert json.loads(json.dumps(text)) == msgspec.json.decode(msgspec.json.encode(text)) == english
    assert msgspec.msgpack.decode(msgspec.msgpack.encode([text, Stage.LOADING])) == [english, "Loading"]
    assert type(msgspec.to_builtins(text)) is str
    assert shown(text) == shown(str(error)) == "Fehler. Sie hat 1,5 GiB."


def test_an_error_from_a_child_is_translated_by_the_parent(translate):
    translate("de", {"“{text}” has no unit. Write {digits}G or {digits}M.": "„{text}“ hat keine Einheit."})
    with Child(60) as child, pytest.raises(UserError, match="“8” has no unit") as raised:
        child.call(Task(), units.parse_size, "8")
    assert shown(str(raised.value)) == "„8“ hat keine Einheit."


STORED = {
    "{file} is locked. Save a copy.": "Gesperrt: {file}. Kopie speichern.",
    ("{count} picture is left out.", "{count} pictures are left out."): (
        "{count} Bild fehlt.",
        "{count} Bilder fehlen.",
    ),
    "{file} is over {limit}.": "{file} hat über {limit}.",
    "{size} GiB": "{size} Gibibyte",
    "It failed: {error}": "Fehler: {error}",
    "Close": "Schließen",
    "Remove {name}": "{name} entfernen",
    "{stage}…": "{stage} …",
}


@pytest.mark.parametrize(
    ("english", "german"),
    [
        ("a b.pdf is locked. Save a copy.", "Gesperrt: a b.pdf. Kopie speichern."),
        ("1 picture is left out.", "1 Bild fehlt."),
        ("1,200 pictures are left out.", "1.200 Bilder fehlen."),
        (
            "Unknown. 2 pictures are left out.\na is locked. Save a copy.",
            "Unknown. 2 Bilder fehlen.\nGesperrt: a. Kopie speichern.",
        ),
        ("Close is over 1.5 GiB.", "Close hat über 1,5 Gibibyte."),
        ("Remove me.txt is over 1.5 GiB.", "Remove me.txt hat über 1,5 Gibibyte."),
        ("It failed: {0} is locked. Save a copy.", "Fehler: Gesperrt: {0}. Kopie speichern."),
        ("Some pictures are left out.", "Some pictures are left out."),
        ("Unknown…", "Unknown…"),
    ],
)
def test_a_stored_message_is_recognised(translate, english, german):
    translate("de", STORED)
    assert (tr_stored(english), shown(tr_stored(english))) == (english, german)


def test_any_stored_text_is_shown_whole(translate):
    translate("de", {english: english for english in STORED})
    pieces = [
        "{",
        ". ",
        " ",
        "\n",
        "a",
        "2",
        " is locked. Save a copy.",
        " pictures are left out.",
        "It failed: ",
        "Remove ",
    ]

    @given(strategies.lists(strategies.sampled_from(pieces)).map("".join))
    def is_unchanged(text):
        assert shown(tr_stored(text)) == text

    is_unchanged()


def test_a_stage_is_the_same_stage_after_pickling(translate):
    translate("de", {"Loading": "Wird geladen"})
    assert pickle.loads(pickle.dumps(Stage.LOADING)) is Stage.LOADING
    assert (f"{Stage.LOADING}…", shown(Stage.LOADING)) == ("Loading…", "Wird geladen")


@pytest.mark.parametrize(
    ("text", "english", "german"),
    [
        (units.number_text(1234.56, 1), "1,234.6", "1.234,6"),
        (units.number_text(0.25, None), "0.25", "0,25"),
        (units.percent_text(0.456), "46%", "46 %"),
        (units.size_text(1023), "1023 B", "1023 B"),
        (units.size_text(4.7 * GIB), "4.7 GiB", "4,7 GiB"),
        (units.count_text(8.03e9), "8.0B", "8 Mrd."),
        (units.count_text(134.5e6 + 1), "135M", "135 Mio."),
        (units.duration_text(0.25), "250 ms", "250 ms"),
        (units.duration_text(2.54), "2.5 s", "2,5 Sek."),
        (units.duration_text(600), "10 min", "10 Min."),
        (units.duration_text(9000), "2.5 h", "2,5 Std."),
        (units.ago_text(MOMENT), "7 Mar 2025", "07.03.2025"),
        (units.month_text(date(2025, 3, 7), with_year=False), "March", "März"),
        (units.month_text(date(2025, 3, 7), with_year=True), "March 2025", "März 2025"),
        (units.clock_text(MOMENT), "14:05", "14:05"),
        (units.clock_text(MOMENT, with_seconds=True), "14:05:09", "14:05:09"),
        (units.list_text(["a"]), "a", "a"),
        (units.list_text(["a", "b", units.size_text(1.5 * GIB)]), "a, b and 1.5 GiB", "a, b und 1,5 GiB"),
    ],
)
def test_figures_are_written_as_the_language_writes_them(translate, text, english, german):
    translate("de")
    assert text == english
    assert " ".join(shown(pickle.loads(pickle.dumps(text))).split()) == german  # some of its spaces do not break


def test_english_never_loads_babel():
    code = (
        "import sys; from inglenook.base.i18n import shown; from inglenook.base.units import ago_text, size_text;"
        "shown(size_text(5e9)), shown(ago_text(1e9)); sys.exit('babel' in sys.modules)"
    )
    for name, has_loaded in (("", False), ("pseudo", True)):
        ended = subprocess.run([sys.executable, "-c", code], env=os.environ | {"INGLENOOK_LANGUAGE": name}, stderr=-1)
        assert (ended.returncode, ended.stderr) == (has_loaded, b"")
