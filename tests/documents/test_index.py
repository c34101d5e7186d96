import random
from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from inglenook.conversation.parts import OCR_MARK
from inglenook.documents.document import Document
from inglenook.documents.index import ranking
from inglenook.documents.index.chunk import PASSAGE_BYTES, chunks_of, passages_of, rejoined
from inglenook.documents.index.ranking import Query, Ranker
from inglenook.documents.index.store import Index, StaleIndex
from inglenook.documents.index.walk import FoundFile
from support.documents import FACT, filler

PIECES = st.sampled_from(["word", " ", ". ", "\n", "\n\n", "# ", "字", "。", "слово", "🙂", "x" * 900])


def index_of(texts):
    index = Index.in_memory()
    for name, text in texts.items():
        index.put(FoundFile(name, "1"), name, Document((text,)))
    index.commit()
    return index


def found(index, query, limit=3):
    return [hit.passage.name for hit in Ranker(index).search(index, Query([(query, 1)]), limit)]


@given(st.lists(st.tuples(PIECES, st.integers(1, 60)), max_size=30))
def test_passages_cover_a_text_in_order_and_none_is_too_long(runs):
    text = "".join(f"{piece * min(times, 6000 // len(piece))}<{at}>" for at, (piece, times) in enumerate(runs))
    passages = passages_of(text)
    assert all(0 < len(passage.encode()) <= PASSAGE_BYTES and passage in text for passage in passages)
    letters = iter("".join(passages))
    assert all(letter in letters for letter in "".join(text.split()))
    assert len("".join(passages)) <= 2 * len(text)


def test_each_passage_of_a_scan_is_marked_as_one_and_its_page_can_be_put_together_again():
    page = f"{OCR_MARK}\n{filler(1, 120)}"
    chunks = chunks_of(page, "scan.pdf", "page")
    assert len(chunks) > 2
    assert all(f"{chunk.header}{chunk.text}".count(OCR_MARK) == 1 for chunk in chunks)
    assert rejoined(chunks) == page


def test_a_sentence_is_never_only_in_halves():
    for before in range(20, 60):
        assert any(FACT in passage for passage in passages_of(f"{filler(1, before)} {FACT} {filler(2, 50)}"))


@settings(max_examples=40)
@given(st.text(max_size=40) | st.sampled_from(['" OR "', "NEAR(a b)", "name:a*", "-", "\0", "a AND"]))
def test_nothing_typed_is_a_query_language(query):
    assert set(found(index_of({"a": "Tea."}), query)) <= {"a"}


def test_words_match_across_inflections_accents_and_scripts():
    index = index_of(
        {
            "en": "The boilers were inspected.",
            "fr": "Le café ferme à midi.",
            "ru": "Договор аренды заканчивается в декабре.",
            "zh": "公司的年假政策规定员工每年有十五天假期。",
            "zh2": "今天公园里的人很多，年轻人在跑步。",
            "hi": "किराया हर महीने देना है।",
            "Budget 2026.txt": "Numbers.",
        }
    )
    queries = ("inspecting a boiler", "CAFE", "срок договора аренде", "年假有几天", "किराया", "budget")
    assert [found(index, query)[0] for query in queries] == ["en", "fr", "ru", "zh", "hi", "Budget 2026.txt"]


def test_any_changed_byte_is_harmless_or_counts_as_damage(tmp_path):
    texts = {f"{number}.txt": filler(number, 2) for number in range(4)}
    with Index.opened(tmp_path / "sound.db") as index:
        for name, text in texts.items():
            index.put(FoundFile(name, "1"), name, Document((text,), "page"))
        index.put_vectors((one.digest, np.ones(8, np.float32)) for one in index.unembedded(0, 3))
        index.commit()
    sound = (tmp_path / "sound.db").read_bytes()
    dice = random.Random(1)
    places = [*range(100), *dice.sample([at for at, byte in enumerate(sound) if byte], 300)]
    harmless = 0
    for at in places:
        (path := tmp_path / "damaged.db").write_bytes(sound[:at] + dice.randbytes(1) + sound[at + 1 :])
        with suppress(StaleIndex), Index.opened(path) as index:
            index.db.execute("PRAGMA synchronous = OFF")
            hits = Ranker(index).search(index, Query([("the crew", 1)], np.ones(8, np.float32)), 5)
            assert {hit.passage.text for hit in hits} | {one.text for one in index.unembedded(0, 9)} <= {
                *texts.values()
            }
            assert all(isinstance(hit.passage.page, int | None) for hit in hits)
            index.contents()
            for name in index.stamps():
                index.remove(name)
            index.purge_removed_words()
            harmless += 1
    assert 0 < harmless < len(places)


def test_a_large_index_scores_only_passages_with_rarer_words_and_ranks_them_alike(monkeypatch):
    index = index_of({str(number): filler(number, 3) for number in range(200)} | {"fact": f"{FACT} {filler(0, 2)}"})
    query = "does the crew keep a spare key near the slipway"
    whole = found(index, query, 5)
    monkeypatch.setattr(ranking, "_SCORED_PASSAGES", 100)
    assert found(index, query, 5) == whole
    assert whole[0] == "fact"
    assert len(found(index, query, 200)) < 100
