"""Signing in through the browser. The SDK runs the flow; its tokens go to the keyring, one secret for each server."""

import asyncio
import threading
from collections.abc import Callable
from functools import partial

import httpx2
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp, StoreKey, authorize_in_browser

from inglenook.tools.sign_in import SignIn

SIGN_IN_S = 300
_changing = threading.Lock()


class _Store:
    """Only tokens are kept. The rest lasts for one sign-in."""

    def __init__(self, sign_in: SignIn) -> None:
        self._sign_in = sign_in
        self._passing = InMemoryOAuthStore()

    def _get(self, key: StoreKey) -> str | None:
        """The key holds the server's address, so a token never goes to another."""
        stored_key, _, value = self._sign_in.load().partition(" ")
        return value if stored_key == str(key) else None

    def _swap(self, key: StoreKey, expected: str | None, value: str | None) -> bool:
        with _changing:
            if self._get(key) != expected:
                return False
            self._sign_in.store(f"{key} {value}" if value else "")
            return True

    async def get(self, key: StoreKey, /) -> str | None:
        return await (asyncio.to_thread(self._get, key) if key.kind == "tokens" else self._passing.get(key))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if key.kind == "tokens":
            return await asyncio.to_thread(self._swap, key, expected, value)
        return await self._passing.compare_and_set(key, expected, value, ttl)


def auth_for(url: str, sign_in: SignIn, http_client: Callable[[], httpx2.AsyncClient]) -> httpx2.Auth | None:
    """None for a server that the user has never signed in to. No browser opens unless they have just asked."""
    if not (sign_in.open_browser or sign_in.load()):
        return None

    async def open_url(address: str) -> None:
        assert sign_in.open_browser
        threading.Thread(target=sign_in.open_browser, args=(address,), daemon=True).start()

    handler = partial(authorize_in_browser, open_url=open_url, timeout=SIGN_IN_S) if sign_in.open_browser else None
    app = OAuthApp("Inglenook", store=_Store(sign_in), authorization_handler=handler, http_client_factory=http_client)
    return app.auth(url, user_id="local")
