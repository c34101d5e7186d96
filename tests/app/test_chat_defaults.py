import pytest

from inglenook.app.chat.defaults import instructed
from inglenook.chats.tree import Chat, Project
from inglenook.config.settings import Settings
from inglenook.conversation.options import ChatOptions
from support.chatting import say
from support.long_chats import own_instructions


@pytest.mark.parametrize(
    ("own", "of_project", "model", "expected"),
    [
        ("", "", "other", "For all"),
        (" \n", "", "qwen", "For Qwen"),
        ("Own", "", "qwen", "Own"),
        ("", "Project", "qwen", "Project"),
        ("Own", "Project", "qwen", "Project\n\nOwn"),
    ],
)
def test_which_system_prompt_applies(own, of_project, model, expected):
    settings = Settings(system_prompt="For all", model_prompts={"qwen": "For Qwen"})
    assert instructed(ChatOptions(own), Project("P", of_project), settings, model).system == expected


def test_a_command_uses_the_projects_instructions_too(app, scripted, inglenook):
    app.settings.set(servers={f"http://{scripted.address}/v1": ("scripted",)})
    app.chats.create(Chat("Peas", project=app.chats.projects.save(Project("Garden", "We garden."))))
    inglenook("ask", scripted.model, "When?", "--chat", "Peas")
    assert own_instructions(scripted.seen[0][0]) == "We garden."


def test_a_fork_copies_the_branch_so_far_and_outlives_its_source(app, scripted):
    app.settings.set(servers={f"http://{scripted.address}/v1": ("scripted",)})
    chat = app.chats.create(Chat(options=ChatOptions("Be brief."), project=app.chats.projects.save(Project("P"))))
    first = say(app, chat, scripted.model, "One")
    say(app, chat, scripted.model, "Two")
    fork = app.chats.fork(chat.id, first.id)
    app.chats.erase([chat.uid])
    whole = app.chats.whole(fork.id)
    assert [message.text for message in whole.selected] == ["One", "Hello."]
    assert (whole.chat.title, whole.chat.options, whole.chat.project) == ("One (fork)", chat.options, chat.project)
