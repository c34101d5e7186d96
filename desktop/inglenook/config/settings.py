"""Every setting, declared once with its type, default and help."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from inglenook.base.i18n import Message, joined, tr
from inglenook.base.json_files import keep_copy, locked, read_salvaging, write_json
from inglenook.base.topics import Topic
from inglenook.base.units import GIB
from inglenook.conversation.options import ChatOptions

Preference = Literal["faster", "balanced", "better"]
SearchProvider = Literal["exa", "brave", "searxng"]
KvType = Literal["f16", "q8_0", "q4_0"]
KV_TYPES: tuple[KvType, ...] = ("f16", "q8_0", "q4_0")
QuickKey = Literal["", "Ctrl+Alt+Space", "Ctrl+Shift+Space", "Alt+Shift+Space", "Alt+Space"]
ImageDetail = Literal["low", "standard", "high"]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
MAX_PARALLEL = 16
SYSTEM_VOICE = "system"


@dataclass(frozen=True)
class Caption:
    """What the window says of a setting. `Meta` takes no messages."""

    title: Message
    help: Message


@dataclass(frozen=True)
class ModelSettings:
    """What the user fixed for one model. The estimator chooses whatever is None."""

    context: Positive | None = None
    kv_type: KvType | None = None
    gpu_layers: Count | None = None
    cpu_expert_layers: Count | None = None
    threads: Annotated[int, Meta(ge=1, le=512)] | None = None
    template: str | None = None
    draft: str | None = None  # a smaller model of the same family, which drafts tokens for this one
    adapters: dict[str, float] = field(default_factory=dict)  # the scale of each LoRA adapter, by its path
    image_detail: ImageDetail | None = None  # None is standard


@dataclass(frozen=True)
class RemoteFacts:
    """What a server last said of one of its models."""

    context: Count = 0  # 0 if it did not say
    sees: bool | None = None
    forwarded_to: str = ""  # the host that really runs it, as for Ollama's cloud models
    is_ollama: bool = False
    dialect: str = ""  # the kind of server, where its model list tells


@dataclass(frozen=True)
class Collection:
    """Folders of documents that are searched together."""

    folders: tuple[str, ...] = ()
    embedding_model: str | None = None  # None takes one as soon as the library has one; empty keeps to words


@dataclass(frozen=True)
class LeftWindow:
    """The window, as it was last closed."""

    geometry: bytes = b""  # as Qt saves it
    chat_id: int = 0  # 0 for a new chat
    closed_at: float = 0


@dataclass(frozen=True)
class Settings:
    theme: Annotated[Literal["system", "light", "dark"], Caption(tr("Theme"), tr("The colours of the window."))] = (
        "system"
    )
    language: Annotated[
        str, Meta(description="Of the window, as a catalogue's code or en; empty follows the system.")
    ] = ""
    stays_in_tray: Annotated[
        bool,
        Caption(tr("Stay in the tray"), tr("Closing the window leaves the API and the quick window at hand.")),
    ] = False
    # On a Mac, Control+Option+Space changes the keyboard's layout.
    quick_key: Annotated[QuickKey, Meta(description="It opens the quick window.")] = (
        "Alt+Shift+Space" if sys.platform == "darwin" else "Ctrl+Alt+Space"
    )
    translate_into: Annotated[str, Meta(description="The quick window's language for translations.")] = ""
    checks_updates: Annotated[
        bool,
        Caption(tr("Look for updates"), tr("Once a day, also for newer models to suggest. Nothing about you is sent.")),
    ] = False
    asked_about_updates: Annotated[bool, Meta(description="The window has asked whether to look.")] = False
    preference: Annotated[
        Preference,
        Caption(tr("Speed or quality"), tr("Decides which models are suggested, and how they are loaded.")),
    ] = "balanced"
    ram_cap_bytes: Annotated[Count, Caption(tr("RAM limit"), tr("The most RAM that a model may take."))] = 0
    vram_cap_bytes: Annotated[
        Count, Caption(tr("Graphics memory limit"), tr("The most VRAM that a model may take on each GPU."))
    ] = 0
    offline: Annotated[bool, Caption(tr("Offline"), tr("Use no network beyond this computer, for anything."))] = False
    text_scale: Annotated[
        float,
        Meta(ge=0.7, le=2.5),
        Caption(tr("Text size"), tr("For the whole window. Ctrl with + or − changes it.")),
    ] = 1.0
    speculate: Annotated[
        bool,
        Caption(
            tr("Guess ahead"), tr("Answers sooner by guessing the next words. A model's drafter is downloaded with it.")
        ),
    ] = True
    read_ahead: Annotated[
        bool,
        Caption(tr("Read while I type"), tr("The model reads ahead, so it answers sooner. Not on battery.")),
    ] = True
    tune: Annotated[
        bool,
        Caption(tr("Tune when idle"), tr("Find the fastest settings once for each model. Never on battery.")),
    ] = True
    own_kernels: Annotated[
        bool,
        Caption(
            tr("Faster processor code"),
            tr("Use Inglenook's own kernels in place of llama.cpp's. A change needs a restart."),
        ),
    ] = True
    chat_cache_bytes: Annotated[
        Count,
        Caption(tr("Chat cache"), tr("Disk space for what the model has read, so that chats resume at once.")),
    ] = 8 * GIB
    idle_minutes: Annotated[
        int, Meta(ge=0, le=1440), Caption(tr("Unload when idle"), tr("Free the model's memory after this long."))
    ] = 0
    thinking_s: Annotated[
        int,
        Meta(ge=0, le=3600),
        Caption(tr("Time to think"), tr("After this long, a model that is still thinking is made to answer.")),
    ] = 60
    ends_loops: Annotated[
        bool,
        Caption(tr("Stop repetition"), tr("A reply that goes in circles is sent another way, or ended.")),
    ] = True
    writes_titles: Annotated[
        bool, Caption(tr("Let the model write titles"), tr("When it is idle. Your own titles always stay."))
    ] = True
    speech_model: Annotated[str, Meta(description="For dictation; empty takes the best in the library.")] = ""
    speech_language: Annotated[
        str, Meta(pattern="^([a-z]{2,3})?$", description="The code of what the user speaks; empty finds it out.")
    ] = ""
    voice: Annotated[str, Meta(description='A voice of the library, or "system"; empty takes any.')] = ""
    tool_rounds: Annotated[
        int,
        Meta(ge=1, le=500),
        Caption(tr("Rounds of calls"), tr("A reply ends after the model has called this often.")),
    ] = 20
    tool_timeout_s: Annotated[
        int, Meta(ge=1, le=3600), Caption(tr("Time limit"), tr("How long a server may take to start, or to answer."))
    ] = 120
    web_provider: Annotated[
        SearchProvider | None, Meta(description="Who gets the model's search queries, once the user has agreed.")
    ] = None
    searxng_address: Annotated[str, Meta(description="Of the SearXNG server, if that is the provider.")] = ""
    tool_folders: Annotated[tuple[str, ...], Meta(description="Folders that the user has picked for a chat.")] = ()
    use_gpus: Annotated[
        bool, Caption(tr("Use GPUs"), tr("Run models on graphics cards. A change needs a restart."))
    ] = True
    unused_gpus: Annotated[tuple[str, ...], Meta(description="Devices that the user has switched off.")] = ()
    server_on: Annotated[bool, Meta(description="The API starts with the window.")] = False
    server_port: Annotated[int, Meta(ge=1, le=65535), Caption(tr("Port"), tr("Where the API listens."))] = 11535
    server_parallel: Annotated[
        int, Meta(ge=1, le=MAX_PARALLEL), Caption(tr("Requests at once"), tr("They share the model's context."))
    ] = 4
    server_shared: Annotated[
        bool, Caption(tr("Let other computers connect"), tr("They must send the key. Traffic is not encrypted."))
    ] = False
    server_ollama_port: Annotated[
        bool,
        Caption(
            tr("Answer on Ollama's port too"),
            tr("Programs that look for Ollama find these models. Ollama itself cannot start meanwhile."),
        ),
    ] = False
    server_origins: Annotated[tuple[str, ...], Meta(description="Web sites that may use the API.")] = ()
    server_saves_prompts: Annotated[
        bool,
        Caption(
            tr("Keep agents' instructions on disk"),
            tr("They start at once after a restart too. Only system prompts and tools are kept."),
        ),
    ] = False
    servers: Annotated[dict[str, tuple[str, ...]], Meta(description="Remote servers and their models.")] = field(
        default_factory=dict
    )
    remote_facts: Annotated[dict[str, RemoteFacts], Meta(description="By remote model's name.")] = field(
        default_factory=dict
    )
    collections: Annotated[dict[str, Collection], Meta(description="Folders of documents, by name.")] = field(
        default_factory=dict
    )
    presets: Annotated[dict[str, ChatOptions], Meta(description="Named chat settings.")] = field(default_factory=dict)
    system_prompt: Annotated[str, Meta(description="For chats that have no instructions of their own.")] = ""
    model_prompts: Annotated[dict[str, str], Meta(description="In place of system_prompt, by model name.")] = field(
        default_factory=dict
    )
    model_thinking: Annotated[dict[str, bool], Meta(description="The thinking switch, by model name.")] = field(
        default_factory=dict
    )
    memory_destinations: Annotated[tuple[str, ...], Meta(description="Other computers that may get memories.")] = ()
    window: LeftWindow = LeftWindow()
    chat_list_width: Annotated[int, Meta(description="In pixels, at the usual text size.", ge=100, le=2000)] = 250
    chat_list_hidden: Annotated[bool, Meta(description="The list of chats is folded away.")] = False
    offered_import: Annotated[bool, Meta(description="Other programs' chats have been offered.")] = False
    models_folder: Annotated[str, Meta(description="Where downloads go; empty for the data folder.")] = ""
    folders: Annotated[tuple[str, ...], Meta(description="More folders and files that hold models.")] = ()
    last_model: Annotated[str, Meta(description="The model that a new chat uses.")] = ""
    models: Annotated[dict[str, ModelSettings], Meta(description="Overrides, by model name.")] = field(
        default_factory=dict
    )


Edit = Callable[[Settings], Settings]


@dataclass(frozen=True)
class _Loaded:
    settings: Settings
    problem: str = ""  # the notice to give, if the file was not wholly valid


def _load(path: Path, last_known: Settings) -> _Loaded:
    """Invalid settings take their defaults. Whenever Offline cannot be read, it counts as on."""
    try:
        settings, dropped = read_salvaging(path, Settings)
    except FileNotFoundError:
        return _Loaded(Settings())
    except ValueError as error:
        return _unreadable(path, str(error), last_known)
    if not dropped:
        return _Loaded(settings)
    problem = tr(
        "Some values in {file} are not valid, so their defaults apply: {names}.",
        file=path.name,
        names=", ".join(dropped),
    )
    if "offline" in dropped:
        return _Loaded(replace(settings, offline=True), joined(" ", (problem, tr("To be safe, Offline is on."))))
    return _Loaded(settings, problem)


def _unreadable(path: Path, reason: str, last_known: Settings) -> _Loaded:
    problem = tr(
        "{path} cannot be read ({reason}). To be safe, Inglenook is offline until you switch Offline off, in "
        'Settings or with "offline": false in that file.',
        path=path,
        reason=reason,
    )
    return _Loaded(replace(last_known, offline=True), problem)


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class SettingsFile:
    """settings.json, which several processes share.

    `current` is what the file last held, with the staged edits on top. Reading it never waits for the disk.
    `changed` is published whenever `current` becomes different, on the thread that caused it.
    """

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self._path = folder / "settings.json"
        self._notify = notify
        self._disk_lock = threading.Lock()  # guards `_stamp`, and puts reads and writes of the file in order
        self._memory_lock = threading.Lock()  # guards `_staged` and `current`; never held while the disk is used
        self._staged: list[Edit] = []
        self.changed = Topic[Settings]()
        self._stamp = _stamp(self._path)
        loaded = self._read(Settings())
        self._stored = self.current = loaded.settings
        if loaded.problem:
            try:
                self._write()
            except OSError:
                notify(loaded.problem)

    def refresh(self) -> bool:
        """Take in what another process has written, and return whether that changed anything.

        A faulty file is left as it is here, since someone may be in the middle of editing it.
        """
        if _stamp(self._path) == self._stamp:
            return False
        with self._disk_lock:
            stamp = _stamp(self._path)
            if stamp == self._stamp:
                return False
            loaded = self._read(self._stored)
            is_different = self._adopt(loaded.settings, edits_written=0)
            self._stamp = stamp
        self._announce(loaded.problem, is_different)
        return is_different

    def stage(self, edit: Edit) -> None:
        """Apply an edit in memory. It is applied again to each newer file, until `flush` has written it."""
        with self._memory_lock:
            before = self.current
            self.current = edit(before)
            self._staged.append(edit)
            is_different = self.current != before
        self._announce("", is_different)

    def flush(self) -> None:
        """Write the staged edits on top of what is on disk. After an OSError, they are still staged."""
        if self._staged:
            self._write()

    def change(self, edit: Edit) -> None:
        self.stage(edit)
        self.flush()

    def set(self, **changes: Any) -> None:
        self.change(lambda old: replace(old, **changes))

    def of_model(self, name: str) -> ModelSettings:
        return self.current.models.get(name, ModelSettings())

    def set_model(self, name: str, settings: ModelSettings) -> None:
        self.change(lambda old: replace(old, models={**old.models, name: settings}))

    def _read(self, last_known: Settings) -> _Loaded:
        try:
            return _load(self._path, last_known)
        except OSError as error:
            return _unreadable(self._path, error.strerror or str(error), last_known)

    def _write(self) -> None:
        with locked(self._path), self._disk_lock:
            loaded = _load(self._path, self._stored)
            notice = ""
            if loaded.problem:
                kept = tr("The file as it was is kept as {copy}.", copy=keep_copy(self._path))
                notice = joined(" ", (loaded.problem, kept))
            with self._memory_lock:
                edits = list(self._staged)
            settings = _edited(loaded.settings, edits)
            write_json(self._path.resolve(), settings)
            is_different = self._adopt(settings, len(edits))
            self._stamp = _stamp(self._path)
        self._announce(notice, is_different)

    def _adopt(self, stored: Settings, edits_written: int) -> bool:
        with self._memory_lock:
            del self._staged[:edits_written]
            before = self.current
            self._stored = stored
            self.current = _edited(stored, self._staged)
            return self.current != before

    def _announce(self, notice: str, is_different: bool) -> None:
        if notice:
            self._notify(notice)
        if is_different:
            self.changed.publish(self.current)


def _edited(settings: Settings, edits: list[Edit]) -> Settings:
    for edit in edits:
        settings = edit(settings)
    return settings
