"""Text to speech with the system's own voices, through its own program. The text goes to that program's input.

PySide does not bind the call that would give Qt's voices as samples, which the echo canceller and files need.
"""

import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.speech.sound import Sound

_WORDS_A_MINUTE = 175
_TIMEOUT_S = 120
_COMMAND_MARK = re.compile(r"\[(?=\[)")  # espeak and macOS read commands between double brackets
_ON_WINDOWS = """
$ErrorActionPreference = 'Stop'
Add-Type -AssemblyName System.Speech
$speaker = New-Object System.Speech.Synthesis.SpeechSynthesizer
$voices = @($speaker.Voice) + @($speaker.GetInstalledVoices().VoiceInfo)
$speaker.SelectVoice(@($voices | Where-Object {{ $_.Culture.TwoLetterISOLanguageName -eq '{language}' }})[0].Name)
$speaker.Rate = {rate}
$speaker.SetOutputToWaveFile((Join-Path (Get-Location).ProviderPath 'said.wav'))
$speaker.Speak((New-Object IO.StreamReader([Console]::OpenStandardInput(), [Text.Encoding]::UTF8)).ReadToEnd())
$speaker.Dispose()
"""


def _run(command: list[str], text: str = "", folder: str | None = None) -> str:
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    ended = subprocess.run(
        command,
        input=text.encode(),
        capture_output=True,
        cwd=folder,
        timeout=_TIMEOUT_S,
        check=True,
        creationflags=flags,
    )
    return ended.stdout.decode(errors="replace")


def _command(language: str, speed: float, platform: str) -> list[str]:
    """It writes said.wav. IndexError if macOS has no voice for the language."""
    pace = str(round(_WORDS_A_MINUTE * speed))
    if platform == "win32":
        rate = max(-10, min(10, round(10 * math.log(speed, 3))))  # 10 is three times as fast
        script = "; ".join(_ON_WINDOWS.format(language=language, rate=rate).strip().splitlines())
        return ["powershell", "-NoProfile", "-NonInteractive", "-Command", script]
    if platform == "darwin":
        voices = re.findall(rf"(?m)^(.+?) +{language}_\w+ +#", _run(["say", "-v", "?"]))
        voice = next(
            (one for one in voices if one.startswith("Samantha")), voices[0]
        )  # the first English one is a joke
        return ["say", "-v", voice, "-r", pace, "-o", "said.wav", "--data-format=LEI16@22050"]
    return ["espeak-ng", "--stdin", "-b1", f"-v{language}", f"-s{pace}", "-w", "said.wav"]


def synthesise(text: str, language: str, speed: float, platform: str = sys.platform) -> Sound:
    """`language` is a code such as "de"."""
    import soundfile

    assert language.isascii() and language.isalpha()
    with tempfile.TemporaryDirectory() as folder:
        try:
            _run(_command(language, speed, platform), _COMMAND_MARK.sub("", text), folder)
            samples, rate = soundfile.read(Path(folder, "said.wav"), dtype="float32", always_2d=True)
        except (OSError, IndexError, subprocess.SubprocessError, soundfile.LibsndfileError):
            raise UserError(
                tr(
                    "This computer has no voice for the language “{language}”. "
                    "Add one in the system's speech settings; on Linux, install espeak-ng.",
                    language=language,
                )
            ) from None
    return Sound(samples[:, 0].tobytes(), rate)
