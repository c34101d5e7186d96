from PySide6.QtWidgets import QApplication

from inglenook.app.self_test import running


def test_the_test_asks_for_a_model_and_then_gives_a_report_to_copy(launch, tiny, monkeypatch):
    monkeypatch.setattr(running, "CHECKS", {"Restore": running.CHECKS["Restore"]})
    user = launch()
    user.click("Settings")
    user.click("Test this computer")
    user.click("Start", user.dialog)
    user.until_seen("The test needs a chat model")
    user.app.library.add_file(tiny)
    user.click("Start", user.dialog)
    user.click("Copy report", user.dialog)
    assert user.sees("No check failed")
    assert "Restore      Passed." in QApplication.clipboard().text()
