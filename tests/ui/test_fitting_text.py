"""Controls show their texts whole, and a card's words do not contradict its figures."""

import re

import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QStyleOptionComboBox

from inglenook.base.errors import UserError
from inglenook.base.tasks import Task
from inglenook.base.units import GIB
from inglenook.planner.suggest.entries import entries
from inglenook.ui.chat.settings.numbers import NumberField
from inglenook.ui.navigation import Page
from inglenook.ui.widgets import memory_bars, theme
from inglenook.ui.widgets.controls import Choice


def drawn_text(choice):
    option = QStyleOptionComboBox()
    choice.initStyleOption(option)
    return option.currentText


@pytest.mark.parametrize("language", ["en", "pseudo"])
def test_no_list_in_the_settings_cuts_its_titles(launch, monkeypatch, language):
    monkeypatch.setenv("INGLENOOK_LANGUAGE", language)
    user = launch()
    user.window.resize(900, 600)
    page = user.window.go(Page.SETTINGS)
    user.settle()
    choices = [one for one in page.findChildren(Choice) if one.isVisible()]
    assert len(choices) > 2
    for choice in choices:
        for at in range(choice.count()):
            choice.setCurrentIndex(at)
            assert drawn_text(choice) == choice.currentText()


def test_a_title_with_no_room_ends_in_an_ellipsis_and_is_whole_in_the_open_list(qtbot):
    choice = Choice("Model", {1: "A model with a rather long name"}, print)
    qtbot.addWidget(choice)
    choice.setFixedWidth(100)
    choice.show()
    assert drawn_text(choice).endswith("…")
    choice.showPopup()
    assert choice.view().viewport().width() >= choice.view().sizeHintForColumn(0)
    choice.hidePopup()


def test_a_legend_that_is_too_long_for_one_row_takes_more(launch, qtbot, monkeypatch):
    user = launch(ram_bytes=12 * GIB)
    user.until(lambda: user.chat.welcome and user.chat.welcome.cards)
    bars = memory_bars.MemoryBars()
    qtbot.addWidget(bars)
    bars.show_plan(user.app.catalogue.ranking(Task()).picks[0].plan, {})
    bars.resize(300, 10)
    bars.resize(300, bars.sizeHint().height())
    boxes = {}
    monkeypatch.setattr(memory_bars, "_write", lambda _, box, text, *__, **___: boxes.update({text: box}))
    bars.grab()
    for part in bars.devices[0][1]:
        assert boxes[part.name].width() >= QFontMetrics(theme.font(0.88)).horizontalAdvance(part.name)
    assert all(QRectF(bars.rect()).adjusted(0, 0, 1, 0).contains(box) for box in boxes.values())


def test_no_description_names_an_amount_of_memory_since_its_card_has_the_figure():
    assert not [entry.name for entry in entries() if re.search(r"\d ?Gi?B", entry.description)]


def test_a_whole_number_is_read_with_any_languages_thousands_and_never_from_a_fraction(qtbot):
    qtbot.addWidget(field := NumberField("max_tokens"))
    for typed in ("2000", "2,000", "2.000", "2 000"):
        field.box.setText(typed)
        assert field.value == 2000
    field.box.setText("1,5")
    with pytest.raises(UserError, match="whole number"):
        _ = field.value
