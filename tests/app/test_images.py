"""Images through the application, the commands, the API and a remote server."""

import base64
from dataclasses import replace

import openai
import pytest

from inglenook.app.chat.reply import ReplyOptions
from inglenook.app.estimate.verify import checked_by_header
from inglenook.base.tasks import Task
from inglenook.chats.tree import Chat, Draft
from inglenook.planner.plans import LoadConstraints
from support.asking import ask, load, until, user
from support.chatting import BRIEF, ended, say
from support.pictures import noise, part, saved, sign
from support.projectors import SHAPES, write_seeing
from support.serving import serving

PICTURE = part(noise(1))
READ = "What does the sign say?"


def show(app, chat, model, image=PICTURE):
    return ended(app.responder.send(chat.id, Draft("What is this?", images=(image,)), ReplyOptions(str(model))))


def memory_errors(app, path):
    """Return, for each device, how far the projector's memory and the total were from what was predicted."""
    model = app.library.find(str(path))
    predicted = checked_by_header(app.computer, app.estimator.local(model, Task()), LoadConstraints(2048), "", Task())
    instance = load(app, model)
    ask(instance.runner, user("What is this?", part(noise(1, (500, 400)))), max_tokens=1)
    pairs = [(one.use, instance.measured[one.budget.name]) for one in predicted.devices]
    assert sum(real.projector_bytes for _, real in pairs) > 0
    return [
        abs(getattr(ours, size) - getattr(real, size)) / max(getattr(real, size), 1 << 20)
        for ours, real in pairs
        for size in ("projector_bytes", "total_bytes")
    ]


def test_a_real_projectors_memory_is_predicted_within_3_percent(start_app, smolvlm):
    assert max(memory_errors(start_app(context=2048), smolvlm)) < 0.03


@pytest.mark.parametrize("kind", SHAPES)
def test_a_projectors_memory_on_a_gpu_is_predicted_within_3_percent(worker, start_app, tmp_path, kind):
    model, _ = write_seeing(tmp_path, kind, width=256)
    assert max(memory_errors(start_app(context=2048, rpc=(worker,)), model)) < 0.03


def test_an_image_read_while_typing_is_never_encoded_again_and_goes_with_its_chat(start_app, seer, encoded):
    app = start_app(threads=1)  # a fixed number, so that reading ahead does not give way to other tests
    chat, instance = app.chats.create(Chat(options=BRIEF)), load(app, seer)
    usage = app.draft_reader.read(instance.model.name, replace(chat, draft=Draft(images=(PICTURE,))), [], Task())
    assert usage.image_tokens[PICTURE.digest] > 20
    until(lambda: encoded)
    first = show(app, chat, seer)
    app.close()

    app = start_app()
    assert say(app, chat, seer).stats.cached_tokens >= first.stats.prompt_tokens - 20
    question = app.chats.whole(chat.id).messages[0]
    edited = ended(app.responder.edit(chat.id, question, "Who is this?", ReplyOptions(str(seer))))
    branch = next(one for one in app.chats.whole(chat.id).messages if one.id == edited.message.parent_id)
    assert (branch.text, [*branch.images]) == ("Who is this?", [PICTURE])
    assert encoded == [PICTURE.digest]

    cached = list(app.paths.cache.rglob("*.layout"))
    assert cached
    app.chats.erase([chat.uid])
    app.close()
    assert list(cached[0].parent.glob("*-*")) == []


def test_ask_reads_a_sign_with_no_tokens_spent_on_enlarging_it(inglenook, smolvlm, tmp_path):
    (path := tmp_path / "sign.webp").write_bytes(saved(sign("BAKERY", ground=(0, 0, 0, 0), mode="RGBA"), "WEBP"))
    answer = inglenook.json("ask", smolvlm, READ, "--attach", path, "--temperature", 0, "--max-tokens", 12)
    assert "bakery" in answer["text"].lower()
    assert 64 < answer["prompt_tokens"] < 200


def test_a_larger_picture_takes_more_tokens_and_only_high_detail_enlarges(start_app, smolvlm):
    def counts(**options):
        app = start_app(**options)
        app.settings.set(read_ahead=False)
        images = tuple(part(sign("OPEN", size)) for size in ((120, 80), (1920, 1080), (512, 384)))
        usage = app.draft_reader.read(load(app, smolvlm).model.name, Chat(draft=Draft(images=images)), [], Task())
        return [usage.image_tokens[image.digest] // 64 for image in images]

    assert counts() == [2, 7, 2]
    assert counts(image_detail="high") == [13, 13, 13]


def test_ask_names_a_bad_picture_and_a_model_that_cannot_see(inglenook, tiny, seer, tmp_path):
    (path := tmp_path / "cut.png").write_bytes(PICTURE.data[:2000])
    assert "cut.png is cut off" in inglenook("ask", seer, READ, "--attach", path, fails=True)
    path.write_bytes(PICTURE.data)
    assert "cannot see images" in inglenook("ask", tiny, READ, "--attach", path, fails=True)


def test_the_api_takes_data_urls_keeps_them_in_memory_and_fetches_nothing(app, seer, tiny, hub):
    def asked(url, model=seer):
        content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": READ}]
        messages = [{"role": "user", "content": content}]
        return client.chat.completions.create(model=model.stem, messages=messages, max_tokens=2).usage

    with serving(app, seer, tiny) as address, openai.OpenAI(base_url=address, api_key="any", max_retries=0) as client:
        first = asked(PICTURE.data_url)
        bitmap = asked("data:image/png;base64," + base64.b64encode(saved(noise(1), "BMP")).decode())
        other = asked(part(noise(2)).data_url)
        assert first.prompt_tokens == bitmap.prompt_tokens == other.prompt_tokens
        assert other.prompt_tokens_details.cached_tokens < bitmap.prompt_tokens - 24
        for url, said in [
            (f"{hub.url}/picture.png", "no address is fetched"),
            (seer.as_uri(), "no address is fetched"),
            ("data:image/png;base64,é", "not valid base64"),
            (PICTURE.data_url[:2002], "cut off"),
        ]:
            with pytest.raises(openai.BadRequestError, match=said):
                asked(url)
        with pytest.raises(openai.BadRequestError, match="cannot see images"):
            asked(PICTURE.data_url, tiny)
    app.close()
    assert hub.requests == []
    assert list(app.paths.cache.rglob("*.layout")) == []


def test_a_remote_model_is_given_the_image(app, scripted):
    app.remotes.connect(scripted.address, "", Task())
    show(app, app.chats.create(Chat()), scripted.model)
    assert scripted.seen[-1][0]["messages"][-1]["content"] == [
        {"type": "image_url", "image_url": {"url": PICTURE.data_url}},
        {"type": "text", "text": "What is this?"},
    ]
