"""The window around the pages: notices, sizes, and the settings of chats."""

from PySide6.QtCore import QPoint, QRect, QSize
from PySide6.QtWidgets import QPlainTextEdit

from inglenook.app.chat.defaults import BUILT_IN_PRESETS
from inglenook.conversation.options import ChatOptions
from inglenook.ui import notices, window
from inglenook.ui.navigation import Page
from inglenook.ui.widgets import theme
from inglenook.ui.widgets.controls import icon_button
from support.keyboard import choose, tab_to
from support.long_chats import own_instructions
from support.scripted import write_scripted


def box_of(widget):
    return QRect(widget.mapTo(widget.window(), QPoint()), widget.size())


def test_a_notice_moves_nothing_fades_and_can_be_read_again(user, monkeypatch):
    places = [box_of(one) for one in (user.chat.header, user.chat.composer)]
    user.state.notifier.tell("It stays a while.")
    user.settle()
    assert user.sees("It stays a while.") and places == [box_of(one) for one in (user.chat.header, user.chat.composer)]
    monkeypatch.setattr(notices, "_reading_time_s", lambda _: 0.01)
    user.state.notifier.tell("It <b>goes.")
    user.until(lambda: not user.sees("It <b>goes."))
    user.click("Recent notices")
    assert "It <b>goes." in user.dialog.findChild(QPlainTextEdit).toPlainText()


def test_f6_reaches_a_notice_and_the_keyboard_comes_back(user):
    acted = []
    user.state.notifier.tell("Ready.", "Chat", lambda: acted.append(True))
    user.press("F6")
    user.press("Space")
    assert acted and user.chat.composer.box.hasFocus()


def test_the_window_with_seven_pages_fits_a_1080p_screen_at_200_percent(connected, launch):
    screen = QSize(960, 492)  # less the task bar of Windows
    least, first = window.sizes_within(screen)
    assert least.height() <= first.height() <= screen.height() - 32 and first.width() <= screen.width()
    user = launch()
    user.ask("Hi")
    user.chat.composer.box.insertPlainText("line\n" * 30)
    user.window.setFixedSize(least)
    user.settle()
    rail = [box_of(one) for one in user.window.rail.buttons.values()]
    assert len(rail) == 7 and all(one.height() >= 30 for one in rail)
    assert not any(one.intersects(other) for one in rail for other in rail if one is not other)
    bottom = box_of(user.window.status_bar).top()
    assert all(box.bottom() < bottom for box in (*rail, box_of(user.chat.composer.send_button)))
    assert user.chat.transcript.height() > 120


def test_text_size_applies_to_the_whole_window(user):
    def sizes():
        chat = user.chat
        widgets = chat.header.title, chat.chats.search, chat.composer.box, user.window.status_bar.model
        fonts = [one.font() for one in widgets] + [user.views[0].parts.texts[0].document().defaultFont()]
        return [font.pointSizeF() for font in fonts]

    user.ask("Hi")
    usual = sizes()
    for scale in (1.5, 1.0):
        user.state.settings.set(text_scale=scale)
        user.settle()
        assert [round(size / before, 1) for size, before in zip(sizes(), usual, strict=True)] == [scale] * 5


def test_a_disabled_button_is_fainter_in_the_dark(user):
    def brightest(button):
        image = user.window.grab(button.geometry()).toImage()
        return max(image.pixelColor(x, y).lightness() for x in range(image.width()) for y in range(image.height()))

    user.state.settings.set(theme="dark")
    button = icon_button("trash", "Delete", print)
    button.setParent(user.window)
    button.move(user.window.width() - 60, 100)
    button.show()
    enabled = brightest(button)
    button.setEnabled(False)
    assert brightest(button) - theme.colour("window").lightness() < (enabled - theme.colour("window").lightness()) / 2


def test_no_limit_can_be_typed_over(user):
    control = user.window.go(Page.SETTINGS).fields["ram_cap_bytes"].control
    control.setFocus()
    control.lineEdit().deselect()
    user.type("12")
    user.press("Return")
    assert user.app.settings.current.ram_cap_bytes == 12 << 30


def test_a_default_system_prompt_is_set_for_all_chats_or_for_one_model(user, scripted):
    def sent_in_a_new_chat():
        user.window.go(Page.CHAT)
        user.press("Ctrl+N")
        user.ask("Hi")
        return own_instructions(scripted.seen[-1][0])

    user.window.go(Page.SETTINGS)
    tab_to(user, "Default system prompt")
    user.type("For all.")
    assert sent_in_a_new_chat() == "For all."
    user.press("Ctrl+,")
    assert user.chat.drawer.system.placeholderText() == "For all."
    user.type("For this one.")
    user.click("Make default…")
    choose(user, f"For chats with {scripted.model}")
    assert sent_in_a_new_chat() == "For this one."
    assert user.app.settings.current.system_prompt == "For all."


def test_a_preset_leaves_the_chats_tools_alone(user):
    user.session.set_options(ChatOptions(tools=("clock",)))
    user.press("Ctrl+,")
    choice = tab_to(user, "Preset", "Shift+Backtab")
    user.press("Down")
    options = user.session.chat.options
    assert (choice.currentText(), options.system, options.tools) == (
        "Brief",
        BUILT_IN_PRESETS["Brief"].system,
        ("clock",),
    )


def test_a_slider_starts_at_the_default_of_a_model_that_is_not_loaded(launch, tmp_path):
    user = launch()
    model = user.app.library.add_file(
        write_scripted(tmp_path / "m.gguf", ["Yes."], metadata={"general.sampling.temp": 0.6})
    )
    user.session.set_model(model.name)
    user.click("Chat settings")
    field = user.chat.drawer.fields["temperature"]
    user.until(lambda: field.box.placeholderText() == "0.6")
    assert (field.slider.number, user.session.chat.options, user.app.scheduler.instances) == (0.6, ChatOptions(), [])
    field.slider.setFocus()
    user.press("Right")
    assert user.session.chat.options.sampling.temperature == 0.65
    user.click("Reset Temperature")
    assert (field.slider.number, user.session.chat.options) == (0.6, ChatOptions())
