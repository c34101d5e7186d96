import plistlib
import shlex

from inglenook.config.login import desktop_entry, launch_agent, set_start_at_login, starts_at_login


def test_starting_at_login_is_switched_on_and_off(monkeypatch):
    monkeypatch.setattr("inglenook.config.login._VALUE", "Inglenook's tests", raising=False)  # in Windows' registry
    assert not starts_at_login()
    set_start_at_login(True)
    assert starts_at_login()
    for _ in range(2):
        set_start_at_login(False)
    assert not starts_at_login()


def test_a_path_with_odd_characters_stays_one_argument():
    command = ['/home/Zoë 100%/"a"\\b/inglenook', "--tray"]
    line = desktop_entry(command).decode().partition("Exec=")[2]
    assert shlex.split(line.replace("\\\\", "\\").replace("%%", "%")) == command
    assert plistlib.loads(launch_agent(command))["ProgramArguments"] == command
