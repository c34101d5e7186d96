"""Controls and badges appear only for the models that they apply to."""

from inglenook.ui.navigation import ModelsTab
from support.adapters import write_adapter
from support.families import FAMILIES
from support.ollama import ollama_blob
from support.shapes import write_tiny


def add(user, path):
    model = user.app.library.add_file(path)
    user.until(lambda: user.state.library.named(model.name))
    return model


def test_thinking_controls_follow_the_chats_model(launch, tmp_path):
    user = launch()
    user.click("Chat settings")
    drawer = user.chat.drawer
    controls = drawer.thinking, drawer.effort, drawer.numbers["thinking_budget"]
    for name, expected in {
        "Qwen3": [True, False, True],
        "Llama 3": [False, False, False],
        "gpt-oss": [False, True, True],
    }.items():
        model = add(user, FAMILIES[name].write(tmp_path / f"{name}.gguf", "Yes."))
        user.session.set_model(model.name)
        user.until(lambda model=model: user.state.library.capabilities(model))
        assert [control.isVisible() for control in controls] == expected, name


def test_the_budget_in_the_drawer_ends_the_reasoning(launch, tmp_path):
    user = launch()
    model = add(user, FAMILIES["GLM"].write(tmp_path / "m.gguf", ["One", " two", " three", "</think>", "Yes."]))
    user.session.set_model(model.name)
    user.click("Chat settings")
    user.chat.drawer.numbers["thinking_budget"].setText("2")
    user.ask("Hi")
    reply = user.session.turns[-1].message
    assert (reply.reasoning, reply.text) == ("One two", "Yes.")


def test_the_library_shows_badges_only_where_they_apply(launch, tmp_path):
    user = launch()
    models = [add(user, FAMILIES[name].write(tmp_path / f"{name}.gguf", "Yes.")) for name in ("Qwen3", "Llama 3")]
    library = user.window.go(ModelsTab.LIBRARY).library
    user.until(lambda: all(map(user.state.library.capabilities, models)))
    for model, expected in zip(models, (["thinking", "tools"], ["tools"]), strict=True):
        library.inspector.show_model(model)
        assert [name for name, badge in library.inspector.badges.labels.items() if badge.isVisible()] == expected


def test_a_file_that_only_ollama_can_run_offers_two_ways_on(launch, scripted, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", scripted.address)
    write_tiny(ollama_blob("llama2:7b"), template=None)
    user = launch()
    models = user.window.go(ModelsTab.LIBRARY)
    user.until_seen("Only Ollama can run this file")
    user.click("Find on Hugging Face")
    assert models.discover.search.text() == "llama-2 7b"
    user.window.go(ModelsTab.LIBRARY)
    user.click("Connect to Ollama")
    user.until_seen("Connected.")


def test_an_adapter_that_is_added_in_the_load_options_is_stored_and_used(launch, tiny, tmp_path):
    user = launch()
    model, adapter = add(user, tiny), write_adapter(tmp_path / "style.gguf", tiny)
    user.state.navigator.load_options_wanted.emit(model)
    user.dialog.adapters.add(adapter)
    user.click("Load", user.dialog)
    user.until(lambda: user.state.runtime.instances)
    assert user.app.settings.of_model(model.name).adapters == {str(adapter): 1}
    assert [one.path for one in user.state.runtime.instances[0].estimate.adapters] == [adapter]


def test_a_comparison_has_the_thinking_switch_if_only_its_second_model_thinks(launch, tmp_path):
    user = launch()
    plain, thinker = (
        add(user, FAMILIES[name].write(tmp_path / f"{name}.gguf", "Yes.")) for name in ("Llama 3", "Qwen3")
    )
    user.session.set_model(plain.name)
    user.state.library.find_capabilities()
    user.until(lambda: user.state.library.capabilities(thinker))
    assert not user.buttons("Think")
    user.session.set_rival(thinker.name)
    user.click("Think")
    assert user.app.settings.current.model_thinking == {thinker.name: False}
    assert not user.chat.composer.thinking.isChecked()
