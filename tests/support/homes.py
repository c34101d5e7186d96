"""Homes as an older release left them, and ways to harm a home."""

import ctypes
import json
import os
import shutil
import sys
from pathlib import Path

from inglenook.chats import json_export
from inglenook.chats.tree import Chat, StoredMessage
from inglenook.conversation.parts import parts_of

FIXTURES = Path(__file__).parent.parent / "fixtures"
RELEASED = FIXTURES / "0.1.0"
_PR_CAPBSET_DROP = 24
_CAP_DAC_OVERRIDE = 1


def copy_released(home, release="0.1.0"):
    shutil.copytree(FIXTURES / release / "home", home, dirs_exist_ok=True)
    return home


def released_export(release="0.1.0"):
    return json.loads((FIXTURES / release / "export.json").read_bytes())


def without_parts(exported):
    """Return a JSON export in the shape that the first release wrote."""
    chats = json.loads(exported)
    for chat in chats:
        for message in chat["messages"]:
            assert (message.pop("pinned"), message.pop("summary")) == (False, None)
            parts = message.pop("parts")
            for field, kind in (("content", "text"), ("reasoning", "reasoning")):
                message[field] = "".join(part["text"] for part in parts if part["type"] == kind)
            files = (part for part in parts if part["type"] == "file")
            message["attachments"] = [{"name": file["name"], "text": file["text"]} for file in files]
        assert chat["chat"]["draft"].pop("images") == []
        assert (chat["chat"].pop("project"), chat["chat"].pop("archived")) == (None, False)
        del chat["chat"]["titled_after"]
        for attachment in chat["chat"]["draft"]["attachments"]:
            del attachment["type"]
    return chats


def as_released(store):
    return without_parts("".join(json_export.as_json(store.whole(summary.id) for summary in store.summaries())))


def chat_of(store, *texts, title=""):
    chat = store.create(Chat(title))
    parent = None
    for text in texts:
        parent = store.add(chat.id, StoredMessage("user", parts_of(text), parent_id=parent)).id
    return chat


def files_holding(home, word):
    """Close the store first: on POSIX, reading a database's file drops this process's locks on it."""
    return sorted(file.name for file in home.rglob("*") if file.is_file() and word.encode() in file.read_bytes())


def obey_permissions():
    """As `preexec_fn`: make file modes bind the new process, even if it runs as root."""
    if os.getuid() == 0 and sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0)


def fill_disk():
    """As `preexec_fn`: let the new process write not a byte to any file."""
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
