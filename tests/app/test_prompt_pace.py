from itertools import pairwise

import pytest

from inglenook.app.chat.prompt_pace import PromptPace
from inglenook.app.chat.reply import ReplyOptions
from inglenook.base.tasks import Progress, Stage
from inglenook.chats.tree import Chat, Draft
from inglenook.inference.events import Measured
from support.scripted import write_scripted


@pytest.mark.parametrize("predicted_s", [20, 40, 120])
def test_a_prompt_that_is_read_in_four_batches_advances_smoothly(predicted_s):
    pace = PromptPace(Stage.READING_PROMPT, 0, 0, predicted_s)
    shown = []
    for second in range(40):
        if second % 10 == 0:
            pace = pace.after(Progress(Stage.READING_PROMPT, 50 * second, 2000), second)
        shown.append(pace.at(second))
    assert all(0 < later.fraction - earlier.fraction < 0.08 for earlier, later in pairwise(shown))
    assert (shown[0].seconds_left, shown[15].seconds_left) == (predicted_s, 25)
    assert 0.9 < shown[-1].fraction < 1


def test_a_short_prompt_has_no_time_left():
    assert not PromptPace(Stage.READING_PROMPT, 0, 0, 2).at(1).seconds_left


def test_the_stage_before_is_gone_once_the_engine_begins_to_read(app, tmp_path):
    model = app.library.add_file(write_scripted(tmp_path / "m.gguf", ["Yes."]))
    chat = app.chats.create(Chat())
    stages = []

    def hear(event):
        if isinstance(event, Measured) and not event.stats.completion_tokens:
            stages.append(app.chats.reply_in(chat.id).progress.stage)

    reply = app.responder.send(chat.id, Draft("Hi"), ReplyOptions(model.name, listener=hear))
    assert reply.ended.wait(60)
    assert stages == [Stage.READING_PROMPT]
