import pytest

from inglenook.base.units import GIB
from inglenook.engine.kv.saved_states import StateFolder
from inglenook.engine.vision.cache import ImageCache


@pytest.fixture
def open_folder(tmp_path):
    return lambda: StateFolder(tmp_path, lambda: GIB, lambda _: True)


@pytest.mark.parametrize("is_other_process", [False, True])
@pytest.mark.parametrize("is_encoded_first", [False, True])
def test_an_image_is_not_saved_once_its_chat_has_lost_a_message(open_folder, is_other_process, is_encoded_first):
    folder = open_folder()
    cache = ImageCache(folder)
    cache.keep_with("chat", "deleted.0")
    if is_encoded_first:
        cache.put("deleted.0", b"pixels")
    (open_folder() if is_other_process else folder).outdate(["chat"])
    cache.put("deleted.0", b"pixels")
    cache.save()
    assert not list(folder.path.glob("*.0"))


def test_what_a_chat_uses_after_a_deletion_is_saved(open_folder):
    folder = open_folder()
    cache = ImageCache(folder)
    folder.outdate(["chat"])
    cache.keep_with("chat", "kept.0")
    cache.save()  # while the image is still being encoded
    cache.put("kept.0", b"pixels")
    cache.save()
    assert [file.read_bytes()[4:] for file in folder.path.glob("*-kept.0")] == [b"pixels"]
