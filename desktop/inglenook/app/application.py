"""Inglenook without a front end: the services, wired together.

Only the code that starts a front end sees this object. It hands each page or command the services that it uses.
"""

from typing import Self

from inglenook.app.chat.comparison import Comparer
from inglenook.app.chat.context_usage import DraftReader
from inglenook.app.chat.idle_work import IdleWork
from inglenook.app.chat.long_chats import LongChats
from inglenook.app.chat.preparation import Preparer
from inglenook.app.chat.reply import ReplyServices
from inglenook.app.chat.reply_locks import ReplyLocks
from inglenook.app.chat.responder import Responder
from inglenook.app.chat.retrieval import Retriever
from inglenook.app.chat.scanned import ChatScans
from inglenook.app.chat.service import ChatService
from inglenook.app.chat.tokens import TokenInspector
from inglenook.app.chat.transfers import Transfers
from inglenook.app.doctor import Doctor
from inglenook.app.documents.attached import AttachmentSearch
from inglenook.app.documents.collections import Collections
from inglenook.app.documents.embeddings import Embeddings
from inglenook.app.documents.indexer import Indexer
from inglenook.app.documents.scans import Scans
from inglenook.app.estimate.computer import Computer
from inglenook.app.estimate.estimator import Estimator
from inglenook.app.estimate.ledger import MemoryLedger
from inglenook.app.library.catalogue import Catalogue
from inglenook.app.library.downloads import Downloads
from inglenook.app.library.hub_access import HubAccess
from inglenook.app.library.inspection import ModelInspector
from inglenook.app.library.pull import Puller
from inglenook.app.library.service import LibraryService
from inglenook.app.load_options import LoadOptions
from inglenook.app.maintenance import Maintenance
from inglenook.app.memory.compaction import Compactor
from inglenook.app.memory.recall import Recaller
from inglenook.app.runtime.activity import ActivityLog
from inglenook.app.runtime.benchmark import Benchmark
from inglenook.app.runtime.chat_loader import ChatLoader
from inglenook.app.runtime.crash_guard import CrashGuard
from inglenook.app.runtime.embedding_loader import EmbeddingLoader
from inglenook.app.runtime.giving_way import CardWatcher
from inglenook.app.runtime.gpu_races import GpuRaces
from inglenook.app.runtime.growth import Grower
from inglenook.app.runtime.loader import LoadGuard
from inglenook.app.runtime.metrics import Metrics
from inglenook.app.runtime.moves import Mover
from inglenook.app.runtime.ocr_loader import OcrLoader
from inglenook.app.runtime.remotes import Remotes
from inglenook.app.runtime.resolver import Resolver
from inglenook.app.runtime.router import Router
from inglenook.app.runtime.scheduler import Scheduler
from inglenook.app.tools.built_in.folder import FolderTools
from inglenook.app.tools.built_in.python import Python
from inglenook.app.tools.built_in.web import Web
from inglenook.app.tools.service import ToolService
from inglenook.app.tools.sizes import ToolSizes
from inglenook.app.updates import Updates
from inglenook.app.voice.service import Voice
from inglenook.app.voice.speech_models import SpeechModels
from inglenook.base.paths import Paths
from inglenook.base.topics import Topic
from inglenook.chats.store import ChatStore
from inglenook.config.network import Network
from inglenook.config.settings import SettingsFile
from inglenook.engine.inference_thread import InferenceThread
from inglenook.engine.kv.saved_states import StateFolder
from inglenook.engine.kv.snapshots import SnapshotStore
from inglenook.updates.manifest import built_in_channel


class Inglenook:
    def __init__(self, paths: Paths, options: LoadOptions, notices: Topic[str]) -> None:
        """`notices` gets what the user should know but did not ask, such as a recovered file."""
        self.paths = paths
        self.options = options
        self.notices = notices
        notify = notices.publish
        self.settings = settings = SettingsFile(paths.config, notify)
        self.network = Network(self._is_offline)
        database_path = paths.data / "chats.db"
        self.store = ChatStore(database_path, notify)
        states = StateFolder(
            paths.cache / "chats", lambda: settings.current.chat_cache_bytes, lambda uid: uid in self.store.uids()
        )

        self.snapshots = SnapshotStore(
            StateFolder(paths.cache / "prompts", self._prompt_cache_bytes, lambda _: bool(self._prompt_cache_bytes()))
        )

        self.ledger = MemoryLedger()
        self.computer: Computer = Computer(
            paths.measurements, settings, options, self.network, self.ledger, lambda: self.scheduler.busy, notify
        )
        inspector = ModelInspector(paths.cache / "models", settings, options)
        self.library = LibraryService(paths.data, settings, inspector, notify)
        self.estimator = Estimator(self.computer, settings, options, self.library.find)
        self.hub = HubAccess(self.network)
        self.puller = Puller(self.library, self.computer, self.estimator, self.hub.client)
        self.downloads = Downloads(paths.data, self.puller, self.library, notify)
        self.updates = Updates(built_in_channel(), paths.cache / "updates", settings, self.network)
        self.catalogue = Catalogue(self.computer, settings, self.hub.client, self.updates.catalogue)

        self.crash_guard = CrashGuard(paths.data)
        self._cpu_thread = InferenceThread()
        self.scheduler: Scheduler = Scheduler(
            ChatLoader(self.computer, self.estimator, settings, options, states, self.snapshots, self._cpu_thread),
            EmbeddingLoader(self.computer, self._cpu_thread),
            LoadGuard(self.crash_guard, self.snapshots, options),
            self.ledger,
            self.library,
        )
        self.remotes = Remotes(settings, self.network, notices, options)
        self.resolver = Resolver(self.library, self.remotes, self.scheduler, settings)
        self.activity = ActivityLog()
        self.mover = mover = Mover(self.scheduler, self.computer, notify)
        self.grower = grower = Grower(self.scheduler, mover)
        self.router = Router(
            self.scheduler, grower, mover, self.remotes, self.activity, self.computer, settings, options
        )
        self.benchmark = Benchmark(
            self.scheduler, self.computer, GpuRaces(self.scheduler, self.computer, mover), options
        )
        self.metrics = Metrics(self.computer, self.ledger, self.activity)

        self.embeddings = Embeddings(self.library, self.scheduler)
        self.scans = Scans(self.scheduler, OcrLoader(self.computer))
        self._chat_scans = ChatScans(self.scans)
        self.collections = Collections(paths.cache, settings, self.embeddings, self.scans)
        self.indexer = Indexer(self.collections, settings, self.library)
        passages = AttachmentSearch(self.embeddings)
        retriever = Retriever(self.collections, passages)
        self.tools = ToolService(paths.config, settings, self.network, notify)
        self.tools.add_built_in(retriever.search_tool)
        self.python = Python(paths.cache / "sandbox")
        self.web = Web(settings, self.network, passages)
        self.folder_tools = FolderTools(settings, passages)
        self.tools.add_built_in(self.python.tool, *self.folder_tools.tools)
        self.tools.add_built_in(*self.web.tools, obstacle=lambda: self.web.obstacle)
        self.tool_sizes = ToolSizes(self.router)

        self.voice = Voice(
            SpeechModels(self.library, self.scheduler, self.computer, settings, self._cpu_thread),
            paths.cache / "transcripts",
        )

        self.chats = ChatService(self.store, states, settings)
        self.chats.deleted.subscribe(lambda _: self.scans.forget())
        self.chats.deleted.subscribe(lambda _: self.voice.transcripts.forget())
        preparer = Preparer(retriever, self.collections)
        long_chats = LongChats(Compactor(), Recaller())
        self.chats.deleted.subscribe(lambda _: long_chats.forget())
        services = ReplyServices(
            self.resolver, self.router, preparer, self.tools, self._chat_scans, long_chats, settings
        )
        self.responder = Responder(self.chats, services, ReplyLocks(paths.cache / "replying"))
        self.idle_work = IdleWork(self.chats, long_chats, self.scheduler, self.router, self.tools, settings)
        self.responder.reply_ended.subscribe(lambda reply: self.idle_work.note(reply.chat_id, reply.message.model))
        self.comparer = Comparer(self.chats, self.responder, self.scheduler)
        self.draft_reader = DraftReader(
            self.chats, long_chats, self.idle_work, self.scheduler, self.router, settings, self.tools
        )
        self.token_inspector = TokenInspector(self.chats, self.resolver, self.scheduler, self.router, self.tools)
        self.transfers = Transfers(self.chats, database_path, paths, notify)

        self.doctor = Doctor(paths, self.computer, self.library, self.chats, settings, notices)
        self.card_watcher = cards = CardWatcher(self.scheduler, self.computer, notify)
        self.maintenance = Maintenance(
            self.chats, self.scheduler, self.benchmark, cards, self.downloads, self.snapshots, settings, notify
        )

    def _prompt_cache_bytes(self) -> int:
        settings = self.settings.current
        return settings.chat_cache_bytes if settings.server_saves_prompts else 0

    def _is_offline(self) -> bool:
        self.settings.refresh()  # another process may have switched it on
        return self.settings.current.offline

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.downloads.close()
        self.indexer.close()
        self.idle_work.close()
        self.responder.close()
        self._chat_scans.close()
        self.tools.close()
        self.maintenance.close()
        self.scheduler.close()
        self._cpu_thread.close()
        self.chats.close()
        self.hub.close()
