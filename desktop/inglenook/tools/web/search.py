"""Asking a provider for results."""

import html
import re
from dataclasses import dataclass
from urllib.parse import urlencode

import msgspec

from inglenook.base.errors import UserError
from inglenook.base.i18n import tr
from inglenook.base.tasks import Task
from inglenook.base.text import well_formed
from inglenook.config.network import Network
from inglenook.tools.connection import ServerConnection
from inglenook.tools.definitions import CallContext
from inglenook.tools.servers import ServerSpec
from inglenook.tools.web.fetching import PAGE_S, Fetcher
from inglenook.tools.web.providers import Provider

MAX_RESULTS = 6
# Exa writes a result as lines of fields, and then the page's own text. That text could imitate a result.
_EXA_RESULT = re.compile(r"(?m)^Title: (.*)\n(?:(?:Author|Published(?: Date)?): .*\n)*URL: (\S+)\n?")
_EXA_FIELDS = re.compile(r"\A(?:(?:Author|Published(?: Date)?): .*\n)*(?:(?:Text|Highlights|Summary):\s*)?")


@dataclass(frozen=True)
class Result:
    title: str
    address: str
    snippet: str


class _Entry(msgspec.Struct):
    url: str = ""
    title: str | None = None
    content: str | None = None  # SearXNG's
    description: str | None = None  # Brave's, with tags around the words of the query


class _Answer(msgspec.Struct):
    results: list[_Entry] = []
    web: "_Answer | None" = None  # Brave's results are in here


def exa_results(text: str) -> list[Result]:
    _, *fields = _EXA_RESULT.split(text)
    triples = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    return [
        Result(title, url, _EXA_FIELDS.sub("", rest).strip().removesuffix("---").strip())
        for title, url, rest in triples
    ]


def _from_exa(query: str, provider: Provider, network: Network, task: Task) -> list[Result]:
    connection = ServerConnection("Exa", lambda _: ServerSpec(url=provider.address), network, PAGE_S, lambda: None)
    try:
        output = connection.call(
            "web_search_exa", {"query": query, "numResults": MAX_RESULTS}, PAGE_S, CallContext(task)
        )
    finally:
        connection.close()
    if output.is_error:
        raise UserError(
            tr("Exa did not search: {reason} Try later, or choose another provider.", reason=output.text[:300])
        )
    return exa_results(output.text)


def _refusal(provider: Provider, status: int) -> UserError:
    host = provider.host
    if provider.kind == "searxng" and status == 403:
        return UserError(
            tr(
                "{host} gives no results to programs. Its owner must add json to search.formats in settings.yml.",
                host=host,
            )
        )
    if status == 429:
        return UserError(tr("{host} has had too many searches. Try again later.", host=host))
    if provider.kind == "brave" and status in (401, 403, 422):
        return UserError(tr("{host} did not accept the key. Give a valid one on the Tools page.", host=host))
    return UserError(
        tr("{host} answered with HTTP {status}. Check the provider on the Tools page.", host=host, status=str(status))
    )


def _from_api(query: str, provider: Provider, key: str, fetcher: Fetcher, task: Task) -> list[Result]:
    if provider.kind == "brave":
        address = f"{provider.address}?{urlencode({'q': query, 'count': MAX_RESULTS})}"
        headers = {"x-subscription-token": key}
    else:
        address = f"{provider.address}/search?{urlencode({'q': query, 'format': 'json'})}"
        headers = {}
    fetched = fetcher.from_provider(address, {"accept": "application/json", **headers}, task)
    if fetched.status >= 300:
        raise _refusal(provider, fetched.status)
    try:
        answer = msgspec.json.decode(fetched.data, type=_Answer)
    except (msgspec.DecodeError, RecursionError):
        raise UserError(tr("{address} gave no search results. Check that address.", address=provider.address)) from None
    return [
        Result(one.title or "", one.url, one.content or html.unescape(re.sub(r"</?\w+>", "", one.description or "")))
        for one in (answer.web or answer).results
    ]


def search(query: str, provider: Provider, key: str, fetcher: Fetcher, network: Network, task: Task) -> list[Result]:
    network.permit(provider.host)
    if provider.kind == "exa":
        found = _from_exa(query, provider, network, task)
    else:
        found = _from_api(query, provider, key, fetcher, task)
    by_address: dict[str, Result] = {}
    for one in (one for one in found if re.fullmatch(r"https?://\S+", one.address)):
        title = " ".join(well_formed(one.title).split())[:120] or one.address
        by_address.setdefault(one.address, Result(title, one.address, well_formed(one.snippet)))
    return list(by_address.values())[:MAX_RESULTS]
