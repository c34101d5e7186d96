import pytest

from inglenook.app.runtime import embedding_plan
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.tasks import Task
from inglenook.base.units import GIB, MIB
from inglenook.engine.embedder import Embedder
from inglenook.engine.llama.batch import Batch
from inglenook.gguf_format.header import read_header
from inglenook.hardware.devices import CPU
from inglenook.planner.params import DeviceUse, LoadParams
from support import real
from support.indexing import index_of
from support.planning import machine


@pytest.fixture
def embedder(app):
    return app.library.add_file(real.real_model(real.EMBEDDING))


@pytest.fixture
def reranker(app):
    return app.library.add_file(real.real_model(real.RERANKER))


def test_a_text_gets_the_same_vector_in_a_batch_as_alone(app, embedder):
    texts = [f"Kettle number {number} " + "boils water. " * (number * 7 % 40) for number in range(40)]
    together = app.router.embed(embedder, texts, Task())
    for number in (0, 17, 39):
        (alone,) = app.router.embed(embedder, [texts[number]], Task())
        assert float(alone.vector @ together[number].vector) > 0.9999
        assert alone.tokens == together[number].tokens
    assert float(together[0].vector @ together[17].vector) < 0.99


def test_a_long_text_is_refused_unless_it_may_be_cut(app, embedder):
    with pytest.raises(UserError, match="Input 1 is 602 tokens"):
        app.router.embed(embedder, ["tea", "tea " * 600], Task())
    with app.scheduler.acquire_embedder(embedder, Task()) as instance:
        assert instance.runner.embed(["tea " * 600], Task(), truncate=True)[0].tokens == 512


def test_a_stop_aborts_a_batch_and_a_late_one_spoils_no_other(app, embedder, monkeypatch):
    texts, task, outcomes, compute = ["tea " * 400], Task(), [], Batch.compute
    (before,) = app.router.embed(embedder, texts, Task())
    upsets = [task.cancel, lambda: app.scheduler.instances[0].runner._embedder.abort(), lambda: None]

    def upset_and_compute(batch):
        upsets.pop(0)()
        outcomes.append("aborted")
        compute(batch)
        outcomes[-1] = "computed"

    monkeypatch.setattr(Batch, "compute", upset_and_compute)
    with pytest.raises(Cancelled):
        app.router.embed(embedder, texts, task)
    (after,) = app.router.embed(embedder, texts, Task())
    assert outcomes == ["aborted", "aborted", "computed"]
    assert float(before.vector @ after.vector) > 0.9999


def test_indexing_that_gives_way_keeps_its_finished_batches(app, embedder, monkeypatch):
    def vectors(index):
        app.embeddings.fill(index, embedder, Task())
        return dict(index.db.execute("SELECT digest, vector FROM vectors"))

    undisturbed, sizes, compute = vectors(index_of(40)), [], Embedder.compute

    def compute_and_then_type(self, texts):
        outputs = compute(self, texts)
        sizes.append(len(texts))
        if len(sizes) == 1:
            app.scheduler.touch(app.scheduler.instances[0])
        return outputs

    monkeypatch.setattr(Embedder, "compute", compute_and_then_type)
    assert vectors(index_of(40)) == undisturbed
    assert (sum(sizes), len(undisturbed), len(sizes) > 1) == (40, 40, True)


def test_a_reranker_gives_the_scores_that_its_card_prints(app, reranker):
    texts = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    ranked = app.router.rerank(reranker, "How many people live in Berlin?", texts, Task())
    assert [one.score for one in ranked] == pytest.approx([8.607, -4.320], abs=0.05)


def test_a_reranker_puts_the_answer_first_and_each_kind_refuses_the_other_job(app, embedder, reranker):
    texts = ["Paris is known for its bakeries.", "Berlin has about 3.7 million inhabitants.", "tea " * 900]
    ranked = app.router.rerank(reranker, "How many people live in Berlin?", texts, Task())
    assert ranked[1].score > max(ranked[0].score, ranked[2].score)
    assert ranked[2].tokens == 512
    assert (reranker.reranks, embedder.reranks) == (True, False)
    with pytest.raises(UserError, match="is a reranker"):
        app.router.embed(reranker, texts[:1], Task())
    with pytest.raises(UserError, match="cannot rerank"):
        app.router.rerank(embedder, "Why?", texts[:1], Task())


def test_an_embedding_model_takes_a_gpu_only_where_the_loaded_models_leave_room():
    header = read_header(real.real_model(real.EMBEDDING))
    computer = machine(16, 8)
    card = computer.gpus[0]

    def placements(reserved_bytes):
        buffers = {CPU: DeviceUse(compute_bytes=20 * MIB), card.name: DeviceUse(compute_bytes=100 * MIB)}
        found = embedding_plan.on_gpus(
            header, LoadParams(512), computer, {card.name: reserved_bytes}, lambda _: buffers
        )
        return [params.gpus for params in found]

    assert placements(GIB) == [((card.name, 7),)]
    assert placements(card.budget_bytes - 120 * MIB) == []
