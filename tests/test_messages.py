"""The source's messages can be extracted, have their values, and reach Qt translated."""

import ast
import functools
import gettext
import shlex
import string

import pytest
from babel.messages.frontend import CommandLineInterface
from babel.messages.pofile import read_po

from inglenook.base.language import CATALOGUES, DOMAIN, choose_language, window_language
from inglenook.planner.suggest.entries import entries
from support.source import QT_METHODS, ROOT, SOURCE, name_of

LITERALS = {"tr": 1, "tr_plural": 2, "tr_context": 2}  # how many of each function's arguments are texts


def is_message(node):
    return isinstance(node, ast.Call) and name_of(node) in LITERALS


def faults_of_message(call):
    kind = name_of(call)
    texts = call.args[: LITERALS[kind]]
    if not all(isinstance(text, ast.Constant) and isinstance(text.value, str) for text in texts):
        yield "its text is not a literal"
        return
    templates = [text.value for text in texts[kind == "tr_context" :]]
    fields = [field for text in templates for field in string.Formatter().parse(text) if field[1] is not None]
    if any(not name.isidentifier() or form or conversion for _, name, form, conversion in fields):
        yield "a placeholder is more or less than a name"
    names = {name for _, name, _, _ in fields} - ({"count"} if kind == "tr_plural" else set())
    if names != {keyword.arg for keyword in call.keywords}:
        yield "its placeholders and its values differ"


def faults_of_use(user):
    if isinstance(user, ast.FormattedValue | ast.BinOp | ast.AugAssign | ast.Attribute | ast.Compare):
        yield "it is used as plain English"
    if isinstance(user, ast.Call):
        name = name_of(user)
        if name == "join":
            yield "it is used as plain English"
        if name in QT_METHODS or (name.startswith("Q") and name[1:2].isupper()):
            yield "it reaches Qt without shown()"


def faults(tree):
    """Follow each message out of any list or condition that holds it, to the expression that uses it."""
    holders = ast.List | ast.Tuple | ast.IfExp | ast.BoolOp | ast.keyword | ast.GeneratorExp | ast.ListComp
    found = []
    waiting = [(tree, None)]
    while waiting:
        node, user = waiting.pop()
        if is_message(node):
            found += [(node.lineno, fault) for fault in (*faults_of_message(node), *faults_of_use(user))]
        if isinstance(node, ast.List | ast.Tuple | ast.ListComp) and isinstance(user, ast.BinOp | ast.AugAssign):
            user = None  # it is the lists that are added
        waiting += [(child, user if isinstance(node, holders) else node) for child in ast.iter_child_nodes(node)]
    return found


@functools.cache
def sources():
    texts = {file.relative_to(SOURCE): file.read_text("utf-8") for file in SOURCE.rglob("*.py")}
    return {file: ast.parse(text) for file, text in texts.items() if "inglenook.base.i18n" in text}


def test_every_message_is_well_formed_and_well_used():
    assert [f"{file}:{line}: {fault}" for file, tree in sources().items() for line, fault in faults(tree)] == []


def test_only_the_window_translates():
    translating = {
        file.parts[0]
        for file, tree in sources().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module == "inglenook.base.i18n"
        if "shown" in (alias.name for alias in node.names)
    }
    assert translating == {"ui"}


@pytest.mark.parametrize(
    "code",
    [
        'tr(f"Remove {name}")',
        'tr("Remove " + name)',
        "tr(title)",
        'tr("Remove {name}")',
        'tr("Remove", name=name)',
        'tr("Remove {}")',
        'tr("{size:.1f} GiB", size=size)',
        'tr("Remove {model.name}", model=model)',
        'tr_plural("One file", "{count} files in {folder}", count)',
        'tr_context(kind, "Archive")',
        'tr("Remove") + name',
        "f\"{tr('Remove')} {name}\"",
        '" ".join([tr("Done."), more])',
        'tr("Remove").lower()',
        'title == tr("Remove")',
        'box.setPlaceholderText(tr("Name") if is_new else "")',
        'QLineEdit(placeholderText=tr("Name"))',
    ],
)
def test_a_mistake_is_found(code):
    assert faults(ast.parse(code))


@functools.cache
def messages_in_source():
    """Each is its context and its first text."""
    calls = [node for tree in sources().values() for node in ast.walk(tree) if is_message(node)]
    written = {
        (call.args[0].value, call.args[1].value) if name_of(call) == "tr_context" else (None, call.args[0].value)
        for call in calls
    }
    return written | {(None, entry.description) for entry in entries()}


def test_the_documented_command_extracts_every_message(tmp_path, monkeypatch):
    lines = (ROOT / "docs" / "translating.md").read_text("utf-8").splitlines()
    command = shlex.split(next(line for line in lines if line.startswith("pybabel extract")))
    template = tmp_path / "messages.pot"
    command[command.index("-o") + 1] = str(template)
    monkeypatch.chdir(ROOT)
    CommandLineInterface().run([command[0], "--quiet", *command[1:]])
    with template.open("rb") as file:
        extracted = {(one.context, one.id[0] if one.pluralizable else one.id) for one in read_po(file) if one.id}
    assert extracted == messages_in_source()


def placeholders(text):
    return {name for _, name, _, _ in string.Formatter().parse(text) if name}


@pytest.mark.parametrize("locale", ["de", "es", "zh"])
def test_a_catalogue_has_every_message_with_its_placeholders_and_is_compiled(locale):
    with (CATALOGUES / locale / "LC_MESSAGES" / f"{DOMAIN}.po").open("rb") as file:
        messages = [one for one in read_po(file) if one.id]
    assert {(one.context, one.id[0] if one.pluralizable else one.id) for one in messages} == messages_in_source()
    compiled = gettext.translation(DOMAIN, CATALOGUES, [locale])
    for one in messages:
        if one.pluralizable:
            english, translated, found = one.id[-1], one.string[-1], compiled.ngettext(*one.id, 5)
            assert placeholders(one.string[0]) | {"count"} == placeholders(english) | {"count"}
        else:
            english, translated = one.id, one.string
            found = compiled.pgettext(one.context, english) if one.context else compiled.gettext(english)
        assert (found, placeholders(translated)) == (translated, placeholders(english))


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        (["de-AT"], "de"),
        (["fr-FR", "es-419"], "es"),
        (["en-GB", "de"], None),
        (["zh-Hans-CN"], "zh"),
        (["zh-Hant-TW", "zh"], None),
        ([], None),
    ],
)
def test_the_first_of_the_systems_languages_that_we_have_is_taken(wanted, chosen, monkeypatch):
    monkeypatch.setattr("inglenook.base.language._chosen", "")
    choose_language(wanted)
    assert getattr(window_language(), "locale", None) == chosen
