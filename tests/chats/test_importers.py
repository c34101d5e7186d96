import json
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.app.chat.transfers import local_chats
from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.chats import json_export
from inglenook.chats.importers import files
from inglenook.chats.tree import Chat, Draft, StoredMessage, WholeChat
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.conversation.parts import FilePart, parts_of

WHEN = 1_700_000_000
ASKED, OLD, NEW = "Où est le café près de l’hôtel ?", "À gauche.", "Juste en face, à côté de l’église."


def gpt_node(parent, role, content, **more):
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, "create_time": WHEN, **more}}


CHATGPT = [
    {
        "title": "Café",
        "create_time": WHEN,
        "conversation_id": "c1",
        "current_node": "new",
        "mapping": {
            "root": {"parent": None, "message": None},
            "q": gpt_node("root", "user", {"parts": [{"asset_pointer": "picture"}, ASKED]}),
            "tool": gpt_node("q", "assistant", {"text": "search()"}, recipient="web"),
            "why": gpt_node("tool", "assistant", {"thoughts": [{"content": "Hm."}]}),
            "new": gpt_node("why", "assistant", {"parts": [NEW]}),
            "old": gpt_node("q", "assistant", {"parts": [OLD]}),
        },
    }
]


def step(text, **more):
    return {"type": "contentBlock", "content": [{"type": "text", "text": text}], **more}


LM_STUDIO = {
    "name": "Café",
    "createdAt": WHEN * 1000,
    "messages": [
        {"currentlySelected": 0, "versions": [{**step(ASKED), "type": "singleStep", "role": "user"}]},
        {
            "currentlySelected": 0,
            "versions": [
                {"role": "assistant", "steps": [step("Hm.", style={"type": "thinking"}), step(NEW)]},
                {"role": "assistant", "steps": [step(OLD)]},
            ],
        },
    ],
}
TREE = [
    ("q", None, "user", ASKED),
    ("new", "q", "assistant", f"<think>Hm.</think>{NEW}"),
    ("old", "q", "assistant", OLD),
]
LLAMA_CPP = {
    "conv": {"id": "c1", "name": "Café", "currNode": "new"},
    "messages": [{"id": i, "parent": p, "role": r, "content": t, "timestamp": WHEN * 1000} for i, p, r, t in TREE],
}
HISTORY = {i: {"parentId": p, "role": r, "content": t, "timestamp": WHEN} for i, p, r, t in TREE}
OPEN_WEBUI = [
    {"id": "c1", "created_at": WHEN, "chat": {"title": "Café", "history": {"currentId": "new", "messages": HISTORY}}}
]
JAN = [
    {
        "id": own,
        "role": role,
        "created_at": WHEN,
        "content": [{"type": "text", "text": {"value": text}}],
        "metadata": {"parentId": parent, "activeChildId": "new" if own == "q" else None},
    }
    for own, parent, role, text in TREE
]


def lines(values):
    return "\n".join(map(json.dumps, values))


def files_of(program):
    session = [
        {"type": "session", **LLAMA_CPP["conv"]},
        *({"type": "message", "message": m} for m in LLAMA_CPP["messages"]),
    ]
    return {
        "chatgpt": {"conversations-000.json": json.dumps(CHATGPT), "user.json": '{"email": ""}'},
        "lm studio": {"1.conversation.json": json.dumps(LM_STUDIO)},
        "jan": {
            "t/thread.json": json.dumps({"id": "t", "title": "Café", "created": WHEN}),
            "t/messages.jsonl": lines(JAN),
        },
        "llama.cpp": {"chat.json": json.dumps(LLAMA_CPP)},
        "llama.cpp lines": {"chat.jsonl": lines(session)},
        "open webui": {"chats.json": json.dumps(OPEN_WEBUI)},
    }[program]


def take(app, path):
    return app.transfers.import_from(path, Task())


def check_the_chat(app):
    (summary,) = app.store.summaries()
    whole = app.chats.whole(summary.id)
    assert (whole.chat.title, whole.chat.created) == ("Café", WHEN)
    assert [(one.text, one.reasoning) for one in whole.selected] == [(ASKED, ""), (NEW, "Hm.")]
    assert [len(turn.versions) for turn in whole.turns] == [1, 2]


@pytest.mark.parametrize("program", ["chatgpt", "lm studio", "jan", "llama.cpp", "llama.cpp lines", "open webui"])
def test_each_programs_chats_come_with_branches_and_dates_and_only_once(app, tmp_path, program):
    with zipfile.ZipFile(path := tmp_path / "export.bin", "w") as archive:
        for name, text in files_of(program).items():
            archive.writestr(name, text)
    first, second = take(app, path), take(app, path)
    assert (first.chats, first.messages, second.chats, second.messages, second.already_here) == (1, 3, 0, 0, 1)
    assert dict(+first.skipped) == ({"image or file": 1, "tool message": 1} if program == "chatgpt" else {})
    check_the_chat(app)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_an_export_is_read_as_windows_saves_it(app, tmp_path, encoding):
    (path := tmp_path / "chats.txt").write_text(
        json.dumps(CHATGPT, indent=1, ensure_ascii=False), encoding, newline="\r\n"
    )
    take(app, path)
    check_the_chat(app)


def test_local_chats_are_found(app, home):
    (folder := home.parent / ".lmstudio" / "conversations" / "work").mkdir(parents=True)
    (folder / "1.conversation.json").write_text(json.dumps(LM_STUDIO))
    (found,) = local_chats()
    assert (found.program, found.count) == ("LM Studio", 1)
    take(app, found.folder)
    check_the_chat(app)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "No chats"),
        (b"Dear diary", "not valid JSON"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (b"PK\3\4 and no more", "damaged or cut-off archive"),
        (json.dumps(CHATGPT)[:90].encode(), "cut off"),
    ],
    ids=range(5),
)
def test_what_is_no_export_is_refused_with_the_cause(app, tmp_path, data, said):
    (path := tmp_path / "chats.json").write_bytes(data)
    with pytest.raises(UserError, match=said):
        take(app, path)


def test_an_archive_past_the_limit_is_refused_unread(app, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_TOTAL_BYTES", 1000)
    with zipfile.ZipFile(path := tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", " " * 2000)
    with pytest.raises(UserError, match="the limit"):
        take(app, path)


def test_the_chats_before_a_cut_are_kept(app, tmp_path):
    (path := tmp_path / "chats.json").write_text(json.dumps(CHATGPT * 2)[:-50])
    assert "cut off" in take(app, path).summary()
    check_the_chat(app)


@st.composite
def trees(draw):
    messages = []
    for number in range(1, draw(st.integers(2, 8))):
        role, parent = draw(st.sampled_from(["user", "assistant"])), draw(st.integers(0, number - 1)) or None
        files = draw(st.lists(st.builds(FilePart), max_size=1).map(tuple))
        messages.append(
            StoredMessage(
                role, parts_of(draw(st.text()), draw(st.text()), files), "stopped", id=number, parent_id=parent
            )
        )
    return WholeChat(Chat(draw(st.text()), leaf_id=draw(st.integers(1, len(messages)))), tuple(messages))


@given(trees())
def test_json_holds_any_tree(whole):
    (found,) = json.loads("".join(json_export.as_json([whole])))
    assert json_export.from_json(found) == whole


def test_export_then_import_returns_the_same_tree(app, tmp_path):
    store = app.store
    options = ChatOptions("Be brief", Sampling(0.2), True, 9, ("x",), "{}")
    chat = store.create(Chat("Mine", "m", options, Draft("unsent"), pinned=True))
    asked = store.add(chat.id, StoredMessage("user", parts_of("a\r\n\0b", "", [FilePart("f", "g")])))
    first = store.add(
        chat.id,
        StoredMessage("assistant", parts_of("one", "why"), "length", "m", stats={"ttft_s": 0.5}, parent_id=asked.id),
    )
    store.add(chat.id, replace(first.with_text("two"), uid="two"))
    store.select(chat.id, first.id)
    app.transfers.export_to(None, "json", before := tmp_path / "before.json", Task())
    app.chats.erase([chat.uid])
    take(app, before)
    app.transfers.export_to(None, "json", after := tmp_path / "after.json", Task())
    assert after.read_text("utf-8") == before.read_text("utf-8")
    assert [one.text for one in store.whole(store.summaries()[0].id).selected] == ["a\r\n\0b", "one"]


def test_exported_code_is_identical_and_exported_html_runs_nothing(inglenook, app):
    code = "grep '\\(cat\\|dog\\)' && a < b && c > d"
    chat = app.chats.create(Chat("<script>"))
    app.store.add(chat.id, StoredMessage("assistant", parts_of(f"<script>x</script>\n\n```\n{code}\n```")))
    assert code in inglenook("chats", "export", chat.id)
    page = inglenook("chats", "export", chat.id, "--format", "html")
    assert "<script" not in page
    assert "\\(cat\\|dog\\)' &amp;&amp; a &lt; b" in page
    assert inglenook.json("chats", "search", "GREP") == [{"id": chat.id, "title": "<script>", "messages": 1}]
