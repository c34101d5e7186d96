"""Who can search the web for us, and what the user is told before they agree to one."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from inglenook.base.i18n import joined, tr
from inglenook.config.settings import SearchProvider

EXA_ADDRESS = "https://mcp.exa.ai/mcp"
BRAVE_ADDRESS = "https://api.search.brave.com/res/v1/web/search"
TITLES: dict[SearchProvider, str] = {
    "exa": tr("Exa, which needs no key"),
    "brave": tr("Brave Search, with your key"),
    "searxng": tr("A SearXNG server of your choice"),
}


@dataclass(frozen=True)
class Provider:
    kind: SearchProvider = "exa"
    searxng_address: str = ""

    @property
    def address(self) -> str:
        return {"exa": EXA_ADDRESS, "brave": BRAVE_ADDRESS}.get(self.kind, self.searxng_address)

    @property
    def host(self) -> str:
        return urlsplit(self.address).hostname or ""

    @property
    def disclosure(self) -> str:
        if self.kind == "searxng":
            queries = tr("The model's search queries go to that server, and on to the search engines that it uses.")
        else:
            queries = tr("The model's search queries go to {host}.", host=self.host)
        return joined(
            " ",
            (
                queries,
                tr("They may hold words from your chat."),
                tr("The best results are opened, so those sites see your internet address too."),
            ),
        )
