"""Requests to show something else. A widget emits them without knowing who shows it."""

from PySide6.QtCore import QObject, Signal

from inglenook.base.i18n import MessageEnum, tr, tr_context


class Page(MessageEnum):
    CHAT = tr_context("page", "Chat")
    MODELS = tr("Models")
    DOCUMENTS = tr("Documents")
    TOOLS = tr("Tools")
    MONITOR = tr("Monitor")
    SERVER = tr("Server")
    SETTINGS = tr("Settings")


class ModelsTab(MessageEnum):
    DISCOVER = tr("Discover")
    DOWNLOADS = tr("Downloads")
    LIBRARY = tr("Library")


class Navigator(QObject):
    page_wanted = Signal(object)  # a Page or a ModelsTab
    repo_wanted = Signal(str)  # owner/repo, perhaps with :QUANT
    use_wanted = Signal(str)  # the catalogue's models for one use, such as "images"
    search_wanted = Signal(str)  # words to search the hub for
    connection_wanted = Signal(str)  # the address of a server to connect to
    chat_wanted = Signal(str)  # the name of a model to chat with
    new_chat_wanted = Signal(str)  # the same, in a chat of its own
    load_options_wanted = Signal(object)  # a LocalModel
    tokens_wanted = Signal(object)  # a message of the open chat
    memory_wanted = Signal(str)  # text of the open chat, to make a memory of
    passage_wanted = Signal(object, str)  # a Passage that a reply cites, and the words that it quotes of it
