import os
import sys

import pytest

from inglenook.base.errors import UserError
from inglenook.speech.system_voice import synthesise

# It notes what it was given, and says a tenth of a second for each letter.
STAND_IN = """#!{python}
import sys, wave
if sys.argv[1:] == ["-v", "?"]:
    sys.exit(print("Albert   en_US  # Hello\\nAnna (Premium)   de_DE    # Hallo\\nSamantha en_US  # Hello"))
text = sys.stdin.buffer.read().decode()
open({log!r}, "w").write(" ".join([*sys.argv[1:], "<" + text + ">"]))
with wave.open("said.wav", "wb") as file:
    file.setparams((1, 2, 22050, 0, "NONE", ""))
    file.writeframes(bytes(4410 * len(text)))
"""


@pytest.mark.only_on("linux", "darwin")
@pytest.mark.parametrize(
    ("platform", "program", "choice"),
    [("linux", "espeak-ng", "-vde"), ("darwin", "say", "-v Anna (Premium) -r"), ("win32", "powershell", "-eq 'de'")],
)
def test_the_systems_program_gets_the_language_and_the_text_only_as_input(
    tmp_path, monkeypatch, platform, program, choice
):
    (tmp_path / program).write_text(STAND_IN.format(python=sys.executable, log=str(log := tmp_path / "log")))
    (tmp_path / program).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert synthesise("-o $(grüß) [[x]]", "de", 1, platform).seconds == pytest.approx(1.5)
    arguments, _, text = log.read_text().rpartition(" <")
    assert (choice in arguments, "grüß" in arguments, text) == (True, False, "-o $(grüß) [x]]>")


def test_with_no_voice_for_a_language_the_message_says_how_to_get_one(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(UserError, match="no voice for the language “de”"):
        synthesise("Hallo", "de", 1, "linux")
