"""Each way that a hub can fail, in plain words."""

import email.utils
import re
import ssl
import time

import httpx2

from inglenook.base.i18n import joined, tr
from inglenook.base.units import duration_text
from inglenook.models.hub_errors import HubError, NeedsToken, Transient, Unreachable

SEARCH = ""  # the subject of a request that is about no repository
_LONGEST_WAIT_S = 3600
_LONGEST_REASON = 300
# As in `"resolvers";r=0;t=240`: no requests remain, and there are new ones in 240 seconds.
_SPENT_LIMIT = re.compile(r"\br=0\s*;\s*t=(\d{1,9})")


def _retry_after_s(response: httpx2.Response) -> float:
    value = response.headers.get("retry-after", "").strip()
    seconds = 0.0
    if value.isdecimal():
        seconds = int(value[:9])
    elif date := email.utils.parsedate_tz(value):
        seconds = email.utils.mktime_tz(date) - time.time()
    elif spent := _SPENT_LIMIT.findall(response.headers.get("ratelimit", "")):
        seconds = max(map(int, spent))
    return min(max(seconds, 0), _LONGEST_WAIT_S)


def _own_reason(response: httpx2.Response) -> str:
    """Quote the server, where it says why."""
    words = "".join(filter(str.isprintable, response.headers.get("x-error-message", "")))[:_LONGEST_REASON].strip()
    return tr("It says: “{words}”", words=words) if words else ""


def web_page(host: str) -> Transient:
    return Transient(
        tr("A web page came back in place of {host}'s answer.", host=host),
        tr("The network may want you to sign in: open a browser, then try again."),
    )


def check_response(response: httpx2.Response, subject: str, page: str, has_token: bool) -> None:
    status = response.status_code
    code = response.headers.get("x-error-code")
    host = response.url.host
    reason = _own_reason(response)
    if subject == SEARCH and 300 <= status < 500 and status not in (408, 429):
        cause = tr("{host} refused the search (error {status}).", host=host, status=status)
        advice = reason or tr("Paste a model's link instead, or check HF_ENDPOINT and any proxy.")
        raise HubError(joined(" ", (cause, advice)))
    if code == "GatedRepo":
        raise NeedsToken(
            tr(
                "{repo} is gated. Accept its terms at {page}, make a read token under Settings › Access Tokens on "
                "that site, and give it to Inglenook (in the window, or as HF_TOKEN).",
                repo=subject,
                page=page,
            )
        )
    if status == 401:
        raise NeedsToken(
            tr(
                "The hub did not accept your token for {repo}. Check the name, and that the token is still valid.",
                repo=subject,
            )
            if has_token
            else tr(
                "{repo} does not exist, or is private. Check the name; a private one needs your token.",
                repo=subject,
            )
        )
    if status == 402:
        cause = tr(
            "{host} will not send {repo}, since a limit on traffic has been reached. "
            "Try again later, or get the model from another publisher.",
            host=host,
            repo=subject,
        )
        raise HubError(joined(" ", (cause, reason)))
    if status == 403:
        advice = reason or tr("Ask its owner for access, or use a token that has it.")
        raise NeedsToken(tr("{host} denied access to {repo}. {advice}", host=host, repo=subject, advice=advice))
    if status == 404:
        raise HubError(
            tr(
                "{repo} was not found on the hub. Check the name; it may have been moved or removed.",
                repo=subject,
            )
        )
    if status == 429:
        wait_s = _retry_after_s(response)
        raise Transient(
            tr("{host} is limiting requests from this computer.", host=host),
            tr("Try again in {duration}.", duration=duration_text(wait_s)) if wait_s else tr("Try again in a minute."),
            "" if has_token else tr("With a token, the limit is higher."),
            retry_after_s=wait_s,
        )
    if status == 511 or (status < 300 and response.headers.get("content-type", "").startswith("text/html")):
        raise web_page(host)
    if status >= 500 or status == 408:
        raise Transient(
            tr("{host} has a problem of its own (error {status}).", host=host, status=status),
            tr("Try again later."),
            retry_after_s=_retry_after_s(response),
        )
    if status >= 300:
        advice = reason or tr("Check HF_ENDPOINT and any proxy.")
        raise HubError(
            tr(
                "{host} refused the request for {repo} (error {status}). {advice}",
                host=host,
                repo=subject,
                status=status,
                advice=advice,
            )
        )


def _is_untrusted(error: BaseException | None) -> bool:
    """Each system words this in its own way, and in the user's language, so only the type tells."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return bool(error)


def from_transport(error: httpx2.HTTPError, host: str) -> HubError:
    if isinstance(error, httpx2.ProxyError):
        return Unreachable(
            tr("The proxy would not connect to {host} ({error}).", host=host, error=error),
            tr("Check the proxy settings."),
        )
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        if _is_untrusted(error):
            return HubError(
                tr(
                    "{host}'s certificate is not trusted. The network may want you to sign in first; if it inspects "
                    "traffic, its own certificate must be installed.",
                    host=host,
                )
            )
        return Unreachable(
            tr("Cannot reach {host}.", host=host), tr("Check the connection; models on this computer still work.")
        )
    if isinstance(error, httpx2.TimeoutException):
        return Transient(
            tr("The connection to {host} stalled: nothing arrived for a while.", host=host), tr("Try again.")
        )
    if isinstance(error, httpx2.UnsupportedProtocol | httpx2.TooManyRedirects):
        return HubError(tr("The hub's address leads nowhere ({error}). Check HF_ENDPOINT.", error=error))
    return Transient(
        tr("The connection to {host} dropped.", host=host), tr("Try again; a download goes on from where it stopped.")
    )
