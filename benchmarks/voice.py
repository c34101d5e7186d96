"""Voice: how well our own speech is understood, how soon a conversation answers and stops, and a long recording.

A conversation runs in the window, on the tests' stand-in for a sound device, which has no delay of its own.
"""

import argparse
import difflib
import json
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import numpy as np
import psutil
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from common import CORES, PROGRAM, ROOT, new_chat, open_app, ratios, reply, row, scratch, smol, spread, timed
from inglenook.app.application import Inglenook
from inglenook.app.voice.script import Script
from inglenook.base.tasks import Task
from inglenook.conversation.options import ChatOptions, Sampling
from inglenook.models.speech_catalogue import PARAKEET, VOICES
from inglenook.speech import recogniser
from inglenook.speech.encoding import encoded
from inglenook.speech.english import in_words
from inglenook.speech.phrases import Phrase
from inglenook.speech.sound import RATE, Sound
from support.driving import User
from support.real import real_model
from support.sound import RECOGNISER, VOICE, Room, add_speech_models, silence, spoken

TEXTS = json.loads((ROOT / "benchmarks/data/spoken-texts.json").read_text("utf-8"))
ASKER = VOICES[1].name
ANSWER_TOKENS = 120
LOUD = 0.02  # the least amplitude that counts as sound
HEARD_S = 8  # of each answer with echo


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z']+", in_words(text).lower())


def sounds_of(app: Inglenook, text: str) -> list[Sound]:
    return list(app.voice.sounds_of(text, app.voice.models.voice, 1, Task(), "person"))


def peak_of(app: Inglenook, role: str) -> str:
    (instance,) = (one for one in app.scheduler.instances if one.model.role == role)
    status = Path(f"/proc/{instance.child.start().pid}/status").read_text()
    return f"{int(re.findall(r'VmHWM:\s*(\d+)', status)[0]) >> 10} MiB, planned {instance.ram_bytes >> 20}"


def words(home: Path, threads: int) -> None:
    with open_app(home, threads=threads) as app:
        model, _ = add_speech_models(app, (PARAKEET.name, VOICE))
        right = total = 0
        for text in TEXTS["replies"]:
            said = words_of(" ".join(one.spoken for one in Script().sentences(text, is_whole=True)))
            transcript = app.voice.transcripts.of_upload(encoded(sounds_of(app, text), "wav"), "", model, "", Task())
            matcher = difflib.SequenceMatcher(None, said, words_of(transcript.text), autojunk=False)
            errors = sum(max(b - a, d - c) for kind, a, b, c, d in matcher.get_opcodes() if kind != "equal")
            print(errors, transcript.text, file=sys.stderr)
            right, total = right + len(said) - errors, total + len(said)
        row("Words understood", f"{right} of {total}", f"{right / total:.1%}")
        longest = Sound((spoken(TEXTS["replies"][-1]).samples * 9)[: 28 * RATE * 4])
        app.voice.models.call(model, Task(), "person", recogniser.recognise, Phrase(0, longest), "")
        sounds_of(app, "Hello. " + "This goes on and on " * 12)
        row("Peak memory", f"Parakeet {peak_of(app, 'speech')}", f"voice {peak_of(app, 'voice')}")


def wait(milliseconds: int) -> None:
    """`QTest.qWait` would keep Python's other threads from running."""
    QTimer.singleShot(milliseconds, (loop := QEventLoop()).quit)
    loop.exec()


def wait_until(condition: Callable[[], bool], timeout: int = 120_000) -> None:
    deadline = time.monotonic() + timeout / 1000
    while not condition():
        assert time.monotonic() < deadline
        wait(10)


def loud(track: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.abs(track) > LOUD) / RATE


def one_after_another(app: Inglenook, question: Sound) -> float:
    def work() -> None:
        recognising = app.voice.models.recogniser, Task(), "person", recogniser.recognise, Phrase(0, question), ""
        chat = new_chat(app, ANSWER_TOKENS)
        reply(app, chat.id, smol(), app.voice.models.call(*recognising).text)
        sounds_of(app, app.chats.whole(chat.id).selected[-1].text)

    return timed(work)


def ask_aloud(user: User, room: Room, question: Sound) -> float:
    """Begin a conversation in a new chat, and return the time from the question's end to the answer's first sound."""
    user.session.new()
    user.session.set_options(ChatOptions(sampling=Sampling(0), max_tokens=ANSWER_TOKENS))
    user.click("Converse by voice")
    user.until_seen("The microphone is on")
    room.say(question)
    user.until(lambda: user.chat.composer.voice.spoken_text)
    wait(600)
    said, played = map(loud, room.tracks())
    return played[0] - said[-1]


def conversation(home: Path, threads: int, *, echo: bool) -> None:
    questions = [spoken(text, ASKER) for text in TEXTS["questions"]]
    with open_app(home, threads=threads) as app:
        app.computer.measure(Task())  # or the window would do it meanwhile
    user = User(SimpleNamespace(waitUntil=wait_until, wait=wait), home, threads=threads)
    add_speech_models(user.app, (PARAKEET.name, VOICE))
    user.app.settings.set(last_model=user.app.library.add_file(smol()).name, tune=False)
    room = Room(user.app, home / f"room-{echo}", echo=echo)
    voice = user.chat.composer.voice
    one_after_another(user.app, questions[0])  # it loads the models
    firsts, in_turn, stops, undisturbed = [], [], [], 0
    for question in questions:
        firsts.append(ask_aloud(user, room, question))
        if echo:
            wait(1000 * HEARD_S)
            is_interrupted = any(turn.message.unheard_characters for turn in user.session.turns)
            undisturbed += len(user.session.turns) == 2 and not (is_interrupted or user.session.chat.draft.text)
        print(f"{firsts[-1]:.2f}", [turn.message.text[:70] for turn in user.session.turns], file=sys.stderr)
        if echo and voice.spoken_text:
            before_s = room.tracks().shape[1] / RATE
            room.say(spoken("Wait, that is not what I meant.", ASKER))
            wait(1500)
            said, played = room.tracks()
            stops.append(np.flatnonzero(played)[-1] / RATE - next(at for at in loud(said) if at >= before_s))
        voice.stop()
        user.session.stop()
        user.until(lambda: not (user.session.is_busy or room.is_microphone_open))
        if not echo:
            in_turn.append(one_after_another(user.app, question))
    if echo:
        row("With echo, not interrupted by itself", f"{undisturbed} of {len(questions)}")
        row("From speaking over it to silence, s", spread(stops), " ".join(f"{one:.2f}" for one in stops))
    else:
        row("To the first sound, s", spread(firsts), f"in turn {spread(in_turn)}", spread(ratios(firsts, in_turn)))
    user.quit()


def hour(home: Path) -> None:
    sounds = [one for text in TEXTS["questions"] for one in (spoken(text, ASKER), silence(0.5))]
    repeats = round(3600 / sum(sound.seconds for sound in sounds))
    (path := home / "hour.flac").write_bytes(encoded(sounds * repeats, "flac"))
    command = [*PROGRAM, "transcribe", path, "--model", real_model(RECOGNISER), "--json"]
    for run in ("Killed", "Resumed"):
        with (home / "out").open("w+") as out, (home / "progress").open("w+") as progress:
            process = psutil.Popen(command, env=os.environ | {"INGLENOOK_HOME": str(home)}, stdout=out, stderr=progress)
            began, memory, shown = time.monotonic(), [], []
            while process.poll() is None:
                memory.append(sum(one.memory_info().rss for one in (process, *process.children())) >> 20)
                time.sleep(2)
                shown = re.findall(r"Transcribing +(\d+)%", Path(progress.name).read_text())
                if run == "Killed" and shown and int(shown[-1]) >= 40:
                    process.send_signal(signal.SIGKILL)
                    process.wait()
            times = f"{shown[0]}% to {shown[-1]}% in {time.monotonic() - began:.0f} s"
            row(run, times, f"{min(memory[5:-1])} to {max(memory[5:])} MiB in all processes")
    heard = json.loads((home / "out").read_text())
    starts = [segment["start"] for segment in heard["segments"]]
    found = heard["text"].lower().count("black hole")
    row("Transcript", f"{found} of {repeats} times “black hole”", f"in order: {starts == sorted(starts)}", starts[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=["words", "latency", "echo", "hour"])
    parser.add_argument("--threads", type=int, default=CORES)
    arguments = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(ROOT / "tests"))))
    _program = QApplication([])
    for trial in arguments.trials:
        with scratch() as home:
            if trial == "words":
                words(home, arguments.threads)
            elif trial == "hour":
                hour(home)
            else:
                conversation(home, arguments.threads, echo=trial == "echo")


if __name__ == "__main__":
    main()
