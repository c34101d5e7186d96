"""The web tools: a search whose best pages are read at once, and reading one page. Both give passages."""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from inglenook.app.documents import reading
from inglenook.app.documents.attached import AttachmentSearch
from inglenook.app.tools.built_in.passages import call_to_answer, cited_output
from inglenook.base.errors import Cancelled, UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.config.credentials import clean_secret, read_secret, store_secret
from inglenook.config.network import Network
from inglenook.config.settings import SettingsFile
from inglenook.conversation.message import Message
from inglenook.conversation.parts import FilePart, Passage
from inglenook.conversation.rounds import tool_uses
from inglenook.hardware.networks import own_networks
from inglenook.tools.definitions import WEB, BuiltInTool, CallContext, Caution, ToolOutput, text_parameters
from inglenook.tools.web.addresses import addresses_in, comparable, with_scheme
from inglenook.tools.web.providers import BRAVE_ADDRESS, Provider

if TYPE_CHECKING:
    from inglenook.tools.web.fetching import Fetched, Fetcher
    from inglenook.tools.web.search import Result

# A small model answers from what a search gives it, and seldom goes on to open a result. So the search opens them.
_PAGES_READ = 3
_PAGE_OF_A_SEARCH_S = 8
_PASSAGES_OF_A_SEARCH = 3
_PASSAGES_OF_A_PAGE = 4
_SNIPPET_CHARACTERS = 300
_QUERY_CHARACTERS = 400
_MAY_LEAK = tr("It comes neither from you nor from a search result. An address can carry text from this chat away.")


def known_addresses(messages: Iterable[Message]) -> set[str]:
    """Those that the user typed, and those of results. One that a page or a file mentions is not among them."""
    known: list[str] = []
    for message in messages:
        if message.role == "user":
            known += (*addresses_in(message.text), *(file.path for file in message.attachments))
        results = (use.result for use in tool_uses(message.parts) if use.result and use.call.server == WEB)
        known += (passage.path for result in results for passage in result.passages)
    return set(map(comparable, filter(None, known)))


class Web:
    def __init__(self, settings: SettingsFile, network: Network, passages: AttachmentSearch) -> None:
        self._settings = settings
        self._network = network
        self._passages = passages
        self._for_this_run: Provider | None = None
        self._key = ""  # for this run, where there is no keyring

    @cached_property
    def _fetcher(self) -> "Fetcher":
        from inglenook.tools.web.fetching import Fetcher  # slow to import

        return Fetcher(self._network, own_networks)

    @property
    def provider(self) -> Provider | None:
        """None until the user has agreed to one."""
        settings = self._settings.current
        return (
            Provider(settings.web_provider, settings.searxng_address) if settings.web_provider else self._for_this_run
        )

    def allow_for_this_run(self) -> Provider:
        self._for_this_run = self.provider or Provider()
        return self._for_this_run

    def choose(self, provider: Provider, typed_key: str = "") -> None:
        """The user has been shown the provider's `disclosure`."""
        address = provider.searxng_address.strip()
        if provider.kind == "searxng":
            if not re.fullmatch(r"(?i)https?://[^\s/@]+(/\S*)?", address):
                raise UserError(tr("Give the server's whole address, such as http://localhost:8888."))
            address = re.sub(r"(/search)?/?([?#].*)?$", "", address, count=1)
        if provider.kind == "brave":
            self._key = clean_secret(typed_key) or self._brave_key()
            if not self._key:
                raise UserError(tr("Brave Search needs a key. Get one at brave.com/search/api, and paste it here."))
        self._settings.set(web_provider=provider.kind, searxng_address=address)
        if provider.kind == "brave" and typed_key.strip():
            store_secret(BRAVE_ADDRESS, self._key)

    def _brave_key(self) -> str:
        return self._key or read_secret(BRAVE_ADDRESS) or ""

    @property
    def obstacle(self) -> str:
        """Why the tools cannot be offered now."""
        if not self.provider:
            return tr("The web is not switched on for this computer. Switch it on with the wrench by the message box.")
        if self._settings.current.offline:
            return tr("Inglenook is offline, so the model cannot use the web. Switch Offline off first.")
        return ""

    def page(self, address: str, task: Task) -> FilePart:
        task.report(tr("Reading the page"))
        fetched = self._fetcher.page(address, task)
        with reading.new_child() as child:
            return reading.read_download(
                child, task, fetched.address, fetched.data, fetched.media_type, fetched.charset
            )

    def _pages_of(self, results: "Sequence[Result]", task: Task) -> list[FilePart]:
        """The provider's snippet stands in for a page that cannot be read."""

        def fetch(result: "Result") -> "Fetched | None":
            with suppress(UserError, Cancelled):
                return self._fetcher.page(result.address, task, _PAGE_OF_A_SEARCH_S)
            return None

        pages = []
        with ThreadPoolExecutor(_PAGES_READ) as pool, reading.new_child() as child:
            child.start()
            for result, got in zip(results, pool.map(fetch, results), strict=True):
                task.check()
                page = FilePart(result.title, result.snippet)
                with suppress(UserError):
                    if got:
                        page = reading.read_download(child, task, got.address, got.data, got.media_type, got.charset)
                pages.append(FilePart(result.title, page.text, result.address, page.unit, page.page_starts))
        return [page for page in pages if page.text]

    def _best(self, pages: Sequence[FilePart], query: str, limit: int, context: CallContext) -> list[Passage]:
        texts = [(text, weight) for text, weight in ((query, 1), (context.question, 0.5)) if text.strip()]
        return [hit.passage for hit in self._passages.search(pages, texts, limit, context.task)] if pages else []

    def _search(self, arguments: dict[str, Any], context: CallContext) -> str | ToolOutput:
        from inglenook.tools.web.search import search

        if self.obstacle or not (provider := self.provider):
            raise UserError(self.obstacle)
        if not (query := " ".join(arguments["query"].split())[:_QUERY_CHARACTERS]):
            raise UserError(tr("The query is empty."))
        # A provider may open an address that it is asked for.
        named = {comparable(one) for one in addresses_in(query) if re.search(r"://|\?", one)}
        if not named <= known_addresses(context.messages()):
            context.confirm(Caution(tr("Search for this address?"), _MAY_LEAK))
        context.task.report(tr("Searching the web"))
        key = self._brave_key() if provider.kind == "brave" else ""
        if not (results := search(query, provider, key, self._fetcher, self._network, context.task)):
            return "Nothing was found. Try other words."
        context.task.report(tr("Reading the results"))
        best = self._best(self._pages_of(results[:_PAGES_READ], context.task), query, _PASSAGES_OF_A_SEARCH, context)
        read = {passage.path for passage in best}
        others = (
            Passage(one.title, one.address, one.snippet[:_SNIPPET_CHARACTERS] or one.title)
            for one in results
            if one.address not in read
        )
        return cited_output(map(_with_address, (*best, *others)), context, call_to_answer(context))

    def _read_page(self, arguments: dict[str, Any], context: CallContext) -> ToolOutput:
        if self.obstacle:
            raise UserError(self.obstacle)
        address = with_scheme(arguments["url"])
        if comparable(address) not in known_addresses(context.messages()):
            context.confirm(Caution(tr("Open this address?"), _MAY_LEAK))
        page = self.page(address, context.task)
        best = self._best([page], arguments.get("looking_for", ""), _PASSAGES_OF_A_PAGE, context)
        best.sort(key=lambda passage: page.text.find(passage.text))
        is_whole = sum(len(passage.text) for passage in best) >= 0.95 * len(page.text)
        note = "" if is_whole else "The page has more. To read other parts, call again with looking_for."
        return cited_output(map(_with_address, best), context, note, call_to_answer(context))

    @property
    def tools(self) -> list[BuiltInTool]:
        search = BuiltInTool(
            "web_search",
            tr("Search the web. Use it for news, prices, and any fact that is recent or that you are not sure of."),
            text_parameters(query="The words to search for."),
            self._search,
        )
        read = BuiltInTool(
            "read_page",
            tr("Read a web page or PDF whose address the user or a search result gave."),
            text_parameters(url="Its address.", looking_for="What to find in it.", optional=["looking_for"]),
            self._read_page,
        )
        return [replace(tool, needs_approval=False, server=WEB) for tool in (search, read)]


def _with_address(passage: Passage) -> Passage:
    """The model needs it to open the page."""
    header = "\n".join(filter(None, (passage.path, passage.header)))
    return Passage(passage.name, passage.path, passage.text, passage.page, passage.unit, header=header)
