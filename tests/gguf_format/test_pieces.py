import re
import subprocess

import pytest

from inglenook.base.errors import UserError
from inglenook.gguf_format.header import BadModelFile, read_header
from inglenook.models.repo import Repo
from inglenook.models.sources import gguf_files

WHOLE = "my model's.gguf"


def cut(tiny, folder, names):
    data = tiny.read_bytes()
    size = -(-len(data) // len(names))
    folder.mkdir()
    for at, name in enumerate(names):
        (folder / name).write_bytes(data[at * size : (at + 1) * size])
    return folder


def advice_for(path):
    with pytest.raises(BadModelFile) as raised:
        read_header(path)
    return str(raised.value)


@pytest.mark.parametrize(
    "endings",
    [
        [".part1of2", ".part2of2"],
        [f".part{at}of11" for at in range(1, 12)],
        ["-split-a", "-split-b"],
        ["", ".part2of2"],
    ],
    ids=["two", "eleven", "split", "renamed"],
)
def test_the_advice_for_a_piece_gives_the_whole_model(tiny, tmp_path, endings):
    folder = cut(tiny, tmp_path / "pieces", [WHOLE + ending for ending in endings])
    (first,) = gguf_files(folder)
    assert first.name == WHOLE + endings[0]
    command, whole = re.search(r"`(.*)`\. Then open (.*)\.", advice_for(first)).groups()
    subprocess.run(command, shell=True, cwd=folder, check=True)
    assert (folder / whole).read_bytes() == tiny.read_bytes()
    assert all(path.suffix == ".gguf" for path in gguf_files(folder))


def test_any_piece_gives_the_advice_and_a_missing_one_is_noticed(inglenook, tiny, tmp_path):
    folder = cut(tiny, tmp_path / "pieces", [f"m.gguf.part{at}of3" for at in (1, 2, 3)])
    assert "To join the pieces" in inglenook("fit", folder / "m.gguf.part2of3", fails=True)
    (folder / "m.gguf.part2of3").unlink()
    assert "some of the others are missing" in advice_for(folder / "m.gguf.part1of3")


def test_a_repository_says_that_a_quantization_is_in_pieces():
    class Listing:
        id = "owner/model"

    repo = Repo(Listing, "", dict.fromkeys(["m.Q8_0.gguf.part1of2", "m.Q8_0.gguf.part2of2"]))
    with pytest.raises(UserError, match=r"has m\.Q8_0\.gguf only in pieces"):
        repo.variant("q8_0")
    with pytest.raises(UserError, match="has no Q4_0"):
        repo.variant("Q4_0")
