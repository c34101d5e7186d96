"""The SDK's own server with OAuth, a prompt, resources and a tool that asks the user, and a browser to sign in with."""

import secrets
import threading
import time
from typing import Annotated

import httpx2

from support.tooling import serving_asgi


class Accounts:
    """An authorization server that lets everyone in."""

    def __init__(self):
        self.clients, self.codes, self.tokens, self.refresh_tokens = {}, {}, {}, {}
        self.sign_ins = 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        from mcp.server.auth.provider import AuthorizationCode, construct_redirect_uri

        self.sign_ins += 1
        code = secrets.token_hex()
        given = params.model_dump(include={"code_challenge", "redirect_uri", "redirect_uri_provided_explicitly"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 300, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, *_):
        from mcp.server.auth.provider import AccessToken, RefreshToken
        from mcp.shared.auth import OAuthToken

        access, refresh = f"access-{secrets.token_hex()}", secrets.token_hex()
        self.tokens[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh_tokens[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def load_refresh_token(self, client, token):
        return self.refresh_tokens.pop(token, None)

    async def load_access_token(self, token):
        return self.tokens.get(token)


def browse(address):
    """Follow the redirects, as a browser does for a user who agrees."""
    options = {"follow_redirects": True, "trust_env": False, "timeout": 60}
    threading.Thread(target=httpx2.get, args=(address,), kwargs=options, daemon=True).start()


def office_server(accounts):
    def make_routes(origin):
        from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
        from mcp.server.mcpserver import Elicit, MCPServer, Resolve
        from pydantic import BaseModel, Field

        auth = AuthSettings(
            issuer_url=origin,
            resource_server_url=f"{origin}/mcp",
            client_registration_options=ClientRegistrationOptions(enabled=True),
            validate_token_resource=False,
        )
        server = MCPServer("office", auth_server_provider=accounts, auth=auth, log_level="CRITICAL")

        class Party(BaseModel):
            people: int = Field(title="People", ge=1, le=12)
            projector: bool = Field(False, title="With a projector")

        def ask():
            return Elicit("How many are coming?", Party)

        @server.tool()
        def book_room(party: Annotated[Party, Resolve(ask)]) -> str:
            """Book a meeting room."""
            return f"Booked for {party.people}, projector {party.projector}."

        @server.prompt()
        def agenda(topic: str) -> str:
            """Draft an agenda."""
            return f"Draft an agenda on {topic}."

        @server.resource("office://rules")
        def rules() -> str:
            """The house rules."""
            return "Rooms close at six."

        @server.resource("office://rooms/{name}")
        def room(name: str) -> str:
            return f"{name} seats eight."

        return server.streamable_http_app()

    return serving_asgi(make_routes)
