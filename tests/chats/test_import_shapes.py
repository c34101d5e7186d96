"""The many shapes in which other programs have stored a chat."""

import json
import re
import zipfile
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.app.documents.reading import new_child, read_image_in
from inglenook.base.tasks import Task
from inglenook.base.units import MIB
from inglenook.chats import export, readable_export
from inglenook.chats.importers import files
from inglenook.chats.importers.chatgpt import chatgpt
from inglenook.chats.importers.claude import claude
from inglenook.chats.importers.desktop_apps import jan, llama_cpp, lm_studio
from inglenook.chats.importers.open_webui import open_webui
from inglenook.chats.importers.run import import_chats
from inglenook.conversation.parts import FilePart
from inglenook.markup.contained import contained
from inglenook.markup.html import to_html
from support.pictures import noise, saved

EXPORTS = Path(__file__).parent.parent / "fixtures" / "exports"


@pytest.fixture
def take(store):
    def take(path):
        result = import_chats(store.database, EXPORTS / path, Task())
        (summary,) = store.summaries()
        return store.whole(summary.id), result

    return take


@pytest.fixture
def take_json(take, tmp_path):
    def take_json(value):
        (tmp_path / "chats.json").write_text(json.dumps(value, ensure_ascii=False), "utf-8")
        return take(tmp_path / "chats.json")

    return take_json


def sample(name):
    return json.loads((EXPORTS / name).read_text("utf-8"))


def day(stamp):
    return datetime.fromtimestamp(stamp, UTC).date().isoformat()


@pytest.mark.parametrize(
    ("name", "text", "reasoning"),
    [
        ("openwebui-output-only.json", "About one hour.", "Yeast needs time."),
        ("qwen-content-list.json", "About one hour.", "Yeast needs time."),
        ("openwebui-escaped-reasoning.json", "About one hour.", 'It\'s a "rest" question.'),
        ("openwebui-tool-details.json", "About one hour.", ""),
        ("chatgpt-citations.json", "High tide in Brest is at noon. ([Tide table](https://example.org/tides))", ""),
        ("chatgpt-canvas.json", "**note**\n\nThe sea rises twice a day.\n\nI wrote it in the canvas.", ""),
        ("llamacpp-2024.json", "One spoon.", ""),
        ("claude-shape.json", "One spoon.", "Keep it low."),
    ],
)
def test_the_reply_comes_whole(take, name, text, reasoning):
    whole, result = take(name)
    assert [message.role for message in whole.selected] == ["user", "assistant"]
    assert (whole.selected[1].text, whole.selected[1].reasoning) == (text, reasoning)
    assert not +result.skipped


def test_qwens_wrapper_is_opened(take_json):
    whole, _ = take_json({"success": True, "data": sample("qwen-content-list.json")})
    assert whole.selected[1].text == "About one hour."


def test_a_reply_of_an_unknown_shape_is_reported(take_json):
    found = sample("qwen-content-list.json")
    reply = found[0]["chat"]["history"]["messages"]["a"]
    reply["new_shape"] = reply.pop("content_list")
    assert "Left out: 1 empty or unreadable message." in take_json(found)[1].summary()


def test_a_tools_details_become_a_call_and_its_result_and_are_exported(take):
    whole, _ = take("openwebui-tool-details.json")
    (call,), (result,) = whole.selected[1].tool_calls, whole.selected[1].tool_results
    assert (call.name, call.arguments, result.text, result.tool_call_id) == ("timer", {}, "60", call.id)
    assert "Call of timer:\n```\n{}\n```\n\nResult:\n```\n60\n```\n\nAbout one" in "".join(
        readable_export.as_markdown([whole], contained)
    )
    assert "<summary>Call of timer</summary>" in "".join(readable_export.as_html([whole], to_html))


def test_older_citations_become_links_and_unexplained_marks_leave_their_words(take_json):
    found = sample("chatgpt-citations.json")
    reply = found[0]["mapping"]["a"]["message"]
    reply["content"]["parts"][0] = "Noon【7†source】. " + reply["content"]["parts"][0]
    source = {"title": "Tides", "url": "https://example.org/t"}
    footnote = {"matched_text": " ", "alt": "Sources"}
    reply["metadata"] = {"citations": [{"start_ix": 4, "end_ix": 14, "metadata": source}]}
    reply["metadata"]["content_references"] = [footnote]
    expected = "Noon([Tides](<https://example.org/t>)). High tide in Brest is at noon. "
    assert take_json(found)[0].selected[1].text == expected


def test_a_file_that_the_export_lacks_is_counted(take):
    assert +take("chatgpt-file-only.json")[1].skipped == {"image or file": 1}


def test_an_archive_in_an_archive_is_read_packed_or_unpacked(store, tmp_path):
    assert import_chats(store.database, EXPORTS / "chatgpt-nested.zip", Task()).chats == 2
    with zipfile.ZipFile(EXPORTS / "chatgpt-nested.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    assert import_chats(store.database, tmp_path / "unpacked", Task()).already_here == 2


def test_claudes_attachments_and_artifacts_are_kept(take_json):
    found = sample("claude-shape.json")
    question, reply = found[0]["chat_messages"]
    question["attachments"] = [{"file_name": "soup.txt", "extracted_content": "Leeks"}]
    question["files"] = [{"file_name": "soup.txt"}, {"file_name": "pot.png"}]
    artifact = {"title": "Salt", "language": "python", "content": "salt = 1"}
    reply["content"].append({"type": "tool_use", "name": "artifacts", "input": artifact})
    whole, result = take_json(found)
    assert whole.selected[0].attachments == (FilePart("soup.txt", "Leeks"),)
    assert "**Salt**\n\n```python\nsalt = 1\n```" in whole.selected[1].text
    assert +result.skipped == {"image or file": 1}


def test_lm_studios_messages_have_their_own_dates(take):
    whole, _ = take("lmstudio-dates.conversation.json")
    assert [day(message.created) for message in whole.selected] == ["2026-03-04"] * 2
    assert whole.chat.pinned


def test_an_old_chat_of_jans_has_its_dates_and_instructions(take):
    whole, _ = take("jan-2024")
    assert [day(message.created) for message in whole.selected] == ["2024-08-02"] * 2
    assert (whole.chat.options.system, whole.selected[1].model) == ("Answer like a chef.", "tiny-7b")


def test_a_chat_past_the_limit_is_refused_by_naming_the_limit(take_json, monkeypatch):
    monkeypatch.setattr(files, "MAX_CHAT_CHARACTERS", MIB)
    huge = sample("llamacpp-2024.json") | {"id": "huge", "name": "a" * 5 * MIB}
    assert "is over 1 MiB, which is the limit" in take_json([sample("llamacpp-2024.json"), huge])[1].summary()


def test_an_accent_on_the_edge_of_the_first_mebibyte_is_read_as_utf8(take_json):
    found = {"pad": "", "name": "Zürich"} | sample("llamacpp-2024.json")
    found["pad"] = "a" * (MIB - 1 - json.dumps(found, ensure_ascii=False).index("ü"))
    assert take_json(found)[0].chat.title == "Zürich"


@pytest.mark.parametrize(
    ("title", "name"), [("Tides: a/b?", "Tides a b.html"), ("CON", "Chat CON.html"), ("...", "Chat.html")]
)
def test_an_export_is_named_after_its_chat(title, name):
    assert export.file_name(title, "html") == name


def as_chatgpt(nodes, skipped):
    def message(role, kind, word):
        contents = {"text": {"parts": [word]}, "reasoning": {"thoughts": [{"content": word}]}}
        return {"author": {"role": role}, "content": contents.get(kind, {"new_shape": word})}

    mapping = {own: {"parent": parent, "message": message(*rest)} for own, parent, *rest in nodes}
    return chatgpt({"id": "c", "mapping": mapping}, skipped)


def as_open_webui(nodes, skipped):
    def content(kind, word):
        shapes = {"text": {"content": word}, "reasoning": {"output": [{"type": "reasoning", "content": word}]}}
        return shapes.get(kind, {"new_shape": word})

    messages = {own: {"parentId": parent, "role": role, **content(*rest)} for own, parent, role, *rest in nodes}
    return open_webui({"id": "c", "history": {"messages": messages}}, skipped)


def as_llama_cpp(nodes, skipped):
    fields = {"text": "content", "reasoning": "thinking", "unknown": "new_shape"}
    messages = [{"id": own, "parent": up, "role": role, fields[kind]: word} for own, up, role, kind, word in nodes]
    return llama_cpp({"id": "c"}, messages, skipped)


def as_jan(nodes, skipped):
    def content(kind, word):
        return [{"type": kind, "new_shape" if kind == "unknown" else "text": {"value": word}}]

    messages = [
        {"id": own, "role": role, "content": content(*rest), "metadata": {"parentId": parent}}
        for own, parent, role, *rest in nodes
    ]
    return jan({"id": "c"}, messages, skipped)


def as_claude(nodes, skipped):
    kinds = {"text": "text", "reasoning": "thinking", "unknown": "new_shape"}
    messages = [
        {"uuid": own, "parent_message_uuid": up, "sender": role, "content": [{"type": kinds[kind], kinds[kind]: word}]}
        for own, up, role, kind, word in nodes
    ]
    return claude({"uuid": "c", "chat_messages": messages}, skipped)


def as_lm_studio(nodes, skipped):
    def step(kind, word):
        style = {"type": "thinking" if kind == "reasoning" else "plain"}
        return {"type": "newBlock" if kind == "unknown" else "contentBlock", "content": [word], "style": style}

    entries = [{"versions": [{"role": role, "steps": [step(*rest)]}]} for _, _, role, *rest in nodes]
    return lm_studio({"messages": entries}, skipped)


@st.composite
def node_lists(draw):
    """Each node has a word of its own. Its parent may be any node, itself included, or one that is missing."""
    count = draw(st.integers(1, 10))
    roles = st.sampled_from(["user", "assistant", "assistant", "system", "tool", "critic"])
    kinds = st.sampled_from(["text", "reasoning", "unknown"])
    parents = st.none() | st.integers(0, count).map("n{}".format)
    return [(f"n{at}", draw(parents), draw(roles), draw(kinds), f"w{at}w") for at in range(count)]


@pytest.mark.parametrize("read", [as_chatgpt, as_open_webui, as_llama_cpp, as_jan, as_claude, as_lm_studio])
@settings(max_examples=120, derandomize=True)
@given(nodes=node_lists())
def test_kept_and_skipped_messages_add_up_to_the_files(read, nodes):
    skipped = Counter()
    whole = read(nodes, skipped)
    stored = whole.chat.options.system + "".join(message.text + message.reasoning for message in whole.messages)
    kept = set(re.findall(r"w\d+w", stored))
    assert len(kept) + sum(count for why, count in skipped.items() if why.endswith("message")) == len(nodes)
    assert len({message.uid for message in whole.messages}) == len(whole.messages)


def test_claudes_messages_of_2024_come_by_time_with_their_tags_read(take_json):
    drawn = '<antThinking>Sketch.</antThinking>\n\n<antArtifact type="text/html" title="A > B">\n<p>\n</antArtifact>'
    said = [("assistant", drawn, 5), ("human", "<antThinking>?", 5), ("human", "A knot?", 1), ("assistant", "Reef.", 1)]
    messages = [{"sender": who, "text": text, "created_at": f"2024-10-17T10:0{at}:00Z"} for who, text, at in said]
    whole, _ = take_json([{"uuid": "c", "chat_messages": messages}])
    texts = [message.text.strip() for message in whole.selected]
    assert texts == ["A knot?", "Reef.", "<antThinking>?", "**A > B**\n\n```html\n<p>\n```"]
    assert whole.selected[-1].reasoning == "Sketch."


def chatgpt_chat(*said):
    """Each message is its role, its pieces and its metadata."""
    mapping = {
        str(at): {
            "parent": str(at - 1),
            "message": {"author": {"role": role}, "content": {"parts": pieces}, "metadata": notes},
        }
        for at, (role, pieces, notes) in enumerate(said)
    }
    return [{"id": "c", "mapping": mapping, "current_node": str(len(said) - 1)}]


def test_the_report_of_a_deep_research_is_the_answer(take_json):
    state = json.dumps({"report_message": {"content": {"parts": ["# Tides"]}}})
    whole, result = take_json(
        chatgpt_chat(("user", ["Research"], {}), ("tool", ["{}"], {"chatgpt_sdk": {"widget_state": state}}))
    )
    assert [(one.role, one.text) for one in whole.selected] == [("user", "Research"), ("assistant", "# Tides")]
    assert not +result.skipped


@pytest.mark.parametrize(
    ("limit", "kept"), [("", [["cat.png"], ["a.webp"]]), ("MAX_CHAT_BYTES", [["cat.png"]]), ("MAX_FILE_BYTES", [[]])]
)
def test_an_archives_pictures_are_kept_within_limits(store, tmp_path, monkeypatch, limit, kept):
    def pointers(*addresses):
        return [{"content_type": "image_asset_pointer", "asset_pointer": one} for one in addresses]

    if limit:
        monkeypatch.setattr(f"inglenook.chats.importers.pictures.{limit}", 1)
    sent = pointers("file-service://file-Cat1", "file-service://file-Bad", "file-service://file-Gone")
    chat = chatgpt_chat(("user", [*sent, "Draw it"], {}), ("tool", pointers("sediment://file_00ab"), {}))
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps(chat))
        archive.writestr("file-Cat1-cat.png", saved(noise(1)))
        archive.writestr("file-Bad-bad.png", "no picture")
        archive.writestr("user-1/file_00ab-a.webp", saved(noise(2), "WEBP"))
    task = Task()
    with new_child() as child:
        result = import_chats(store.database, tmp_path / "export.zip", task, partial(read_image_in, child, task))
    messages = store.whole(store.summaries()[0].id).selected
    assert [[image.name for image in message.images] for message in messages] == kept
    assert result.skipped["image or file"] == 4 - sum(map(len, kept))
