import pytest

from inglenook.base.errors import UserError
from inglenook.tools.definitions import FOLDER
from support.platforms import needs_symlinks
from support.tooling import reply_to_calls


@pytest.fixture
def folder(tmp_path):
    (root := tmp_path / "work").mkdir()
    (root / "plans").mkdir()
    (root / "plans" / "trip.md").write_bytes(b"The ferries leave at nine.\n")
    (root / "list.txt").write_bytes(b"milk\nbread\n")
    (root / ".env").write_text("KEY=lantern")
    (tmp_path / "secret.txt").write_text("lantern")
    return root


@pytest.fixture
def call(app, scripted, folder):
    def call(*calls, **options):
        return reply_to_calls(app, scripted, calls, (FOLDER,), folder=app.folder_tools.grant(folder), **options)

    return call


def edit(old, new, path="list.txt"):
    return "edit_file", {"path": path, "old": old, "new": new}


def test_a_folder_is_listed_searched_and_read_without_questions(call):
    (listed, found, read, missed), questions = call(
        ("list_files", {}),
        ("search_files", {"query": "when do the ferries leave"}),
        ("read_file", {"path": "plans\\trip.md"}),
        ("read_file", {"path": "trip.txt"}),
    )
    assert (listed.result.text.split()[::3], questions) == (["list.txt", "plans/"], [])
    for use in (found, read):
        assert (use.result.passages[0].name, use.result.passages[0].text) == (
            "plans/trip.md",
            "The ferries leave at nine.",
        )
    assert "there is: plans/trip.md" in missed.result.text


def refuses_all(call, paths):
    reads = [("read_file", {"path": path}) for path in paths]
    writes = [("write_file", {"path": path, "text": "x"}) for path in paths]
    uses, questions = call(reads, writes, [("search_files", {"query": "lantern"}), ("list_files", {})], answer="once")
    assert (questions, [one for one in uses if "lantern" in one.result.text]) == ([], [])
    assert {one.result.status for one in uses[:-2]} == {"failed"}


def test_nothing_outside_it_or_hidden_is_reached(call, tmp_path):
    refuses_all(call, ["../secret.txt", str(tmp_path / "secret.txt"), "plans/../../secret.txt", ".env", "a\0b"])


@needs_symlinks
def test_a_link_that_leaves_it_is_not_followed(call, folder, tmp_path):
    (folder / "link.txt").symlink_to(tmp_path / "secret.txt")
    (folder / "up").symlink_to(tmp_path)
    (folder / "dangling").symlink_to(tmp_path / "new.txt")
    (folder / "plans" / "loop").symlink_to(folder)
    refuses_all(call, ["link.txt", "up/secret.txt", "up/new.txt", "dangling"])
    assert ((tmp_path / "secret.txt").read_text(), (tmp_path / "new.txt").exists()) == ("lantern", False)


def test_a_folder_that_was_not_picked_here_is_not_read(app, scripted, folder):
    (use,), _ = reply_to_calls(app, scripted, [("list_files", {})], (FOLDER,), folder=str(folder))
    assert "No folder has been chosen" in use.result.text


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_change_is_shown_keeps_the_files_form_and_can_be_undone(app, call, folder, encoding, end):
    file = folder / "list.txt"
    file.write_bytes(before := f"crème{end}bread{end}".encode(encoding))
    _, (question,) = call(edit("bread", "rye\noats"))
    assert (question.caution.diff.split("\n")[1:5], file.read_bytes()) == (
        [" crème", "-bread", "+rye", "+oats"],
        before,
    )
    (use,), _ = call(edit("bread", "rye\noats"), answer="once")
    assert file.read_bytes() == f"crème{end}rye{end}oats{end}".encode(encoding)
    app.folder_tools.undo(use.files[0])
    assert file.read_bytes() == before


def test_a_new_file_is_undone_unless_the_user_has_changed_it(app, call, folder):
    (use,), _ = call(("write_file", {"path": "new/a.md", "text": "Hi"}), answer="once")
    (file := folder / "new" / "a.md").write_text("Mine")
    with pytest.raises(UserError, match="nothing was undone"):
        app.folder_tools.undo(use.files[0])
    file.write_text("Hi")
    app.folder_tools.undo(use.files[0])
    assert not file.exists()


def test_a_file_that_changes_while_the_user_decides_is_left_alone(call, folder):
    def save_and_agree():
        (folder / "list.txt").write_text("mine")
        return "once"

    (use,), _ = call(edit("milk", "tea"), answer=save_and_agree)
    assert ("changed meanwhile" in use.result.text, (folder / "list.txt").read_text()) == (True, "mine")
