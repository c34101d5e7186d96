"""No plain English is given to an error, a task, a notice or a widget, where it could not be translated."""

import ast
import functools
import re

import pytest

from support.source import QT_METHODS, SOURCE, name_of

# The commands and the API's refusals are always English.
SKIPPED = ("cli/",)
ENGLISH_ERRORS = {"Refusal"}
NOT_WORDS = re.compile(r"Inglenook|^(Authorization:|npx|https?:).*|^code$|.*\.(csv|json|png)$")  # samples, files
HELPERS = ("ui/widgets/controls.py", "ui/widgets/dialogs.py", "ui/state/notifier.py", "base/tasks.py")
TEXT_PARAMETERS = {"text", "title", "titles", "name", "tip", "hint", "question", "yes", "stage", "action"}
TAKING_TEXT = {*QT_METHODS, "setText", "notify", "_notify", "NoticePart", "Notice", "Progress", "remark"}


@functools.cache
def sources():
    files = {file.relative_to(SOURCE).as_posix(): file for file in SOURCE.rglob("*.py")}
    return {name: ast.parse(file.read_text("utf-8")) for name, file in files.items() if not name.startswith(SKIPPED)}


def classes_in(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]


@functools.cache
def errors():
    bases = {one.name: set(map(ast.unparse, one.bases)) for tree in sources().values() for one in classes_in(tree)}
    found = {"UserError"}
    while more := {name for name in bases if bases[name] & found} - found - ENGLISH_ERRORS:
        found |= more
    return found


@functools.cache
def helpers():
    """The parameters of each helper, by the name that it is called by."""
    found = {}
    for tree in map(sources().get, HELPERS):
        for owner in (tree, *classes_in(tree)):
            for function in (node for node in owner.body if isinstance(node, ast.FunctionDef)):
                names = [one.arg for one in function.args.args if one.arg != "self"]
                found[owner.name if function.name == "__init__" else function.name] = names
    return found


def texts_given(call):
    name = name_of(call)
    if name in errors() or name in TAKING_TEXT:
        return call.args
    parameters = helpers().get(name, ())
    given = [*zip(parameters, call.args, strict=False), *((one.arg, one.value) for one in call.keywords)]
    return [value for parameter, value in given if parameter in TEXT_PARAMETERS and name in helpers()]


def is_plain_english(node):
    match node:
        case ast.Constant(str(text)):
            return bool(re.search("[A-Za-z]{2}", NOT_WORDS.sub("", text)))
        case ast.JoinedStr(parts) | ast.BoolOp(_, parts) | ast.Tuple(parts) | ast.List(parts):
            return any(map(is_plain_english, parts))
        case ast.IfExp(_, first, second) | ast.BinOp(first, _, second):
            return is_plain_english(first) or is_plain_english(second)
        case ast.Call() if name_of(node) in ("joined", "dotted", "shown", "no_mnemonic"):
            return any(map(is_plain_english, node.args))
    return False


def faulty_lines(tree):
    def calls_in(node):
        return [one for one in ast.walk(node) if isinstance(one, ast.Call)]

    texts = [text for call in calls_in(tree) for text in texts_given(call)]
    for error in (one for one in classes_in(tree) if set(map(ast.unparse, one.bases)) & errors()):
        texts += [text for call in calls_in(error) if name_of(call) == "__init__" for text in call.args]
    return [text.lineno for text in texts if is_plain_english(text)]


def test_no_text_for_people_is_a_plain_literal():
    assert [f"{file}:{line}" for file, tree in sources().items() for line in faulty_lines(tree)] == []


@pytest.mark.parametrize(
    "code",
    [
        'raise UserError("It failed.")',
        'raise BadModelFile(f"{name} is damaged.")',
        'raise UserError(model.problem or "It failed.")',
        'raise UserError(joined(" ", (problem, "Try again.")))',
        'class Late(UserError):\n def __init__(self): super().__init__("It is late.")',
        'task.report("Loading", 1, 2)',
        'self._notify("It is done.")',
        'notifier.tell(tr("Ready."), "Show", show)',
        'label("Done" if is_done else tr("Running"))',
        'icon_button("x", "Close", close)',
        'named(box, tr("Name"), tip="A tip")',
        'table(tr("Files"), ("Name", tr("Size")))',
        'Sheet(parent, "Title")',
        'count.setText(f"{count} files")',
    ],
)
def test_a_plain_literal_is_found(code):
    assert faulty_lines(ast.parse(code))
