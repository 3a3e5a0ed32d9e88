"""A protected server, written with the official SDK. It prints its origin, and ends with its stdin.

The SDK serves discovery, registration, PKCE, refresh and revocation. `/expire` puts the expiry of
every access token into the past, and `/counts` says what has been granted so far.
"""

import os
import secrets
import socket
import sys
import threading
import time

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from starlette.responses import PlainTextResponse

LIFE = 3600


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.sign_ins = self.renewals = 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + LIFE,
            **params.model_dump(exclude={"state"}),
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        self.sign_ins += 1
        return self.issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.renewals += 1
        return self.issue(self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.refresh.pop(token.token, None)

    def issue(self, grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        same = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, expires_at=int(time.time()) + LIFE, **same)
        self.refresh[refresh] = RefreshToken(token=refresh, **same)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=LIFE)


listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
provider = Provider()
server = MCPServer(
    "guarded",
    log_level="WARNING",
    auth_server_provider=provider,
    auth=AuthSettings(
        issuer_url=origin,
        resource_server_url=f"{origin}/mcp",
        validate_token_resource=True,
        required_scopes=["user"],
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    ),
)


@server.tool()
def whoami() -> str:
    return f"you hold {get_access_token().token}"


@server.custom_route("/expire", methods=["GET"])
async def expire(request):
    for token in provider.access.values():
        token.expires_at = 1
    return PlainTextResponse("")


@server.custom_route("/counts", methods=["GET"])
async def counts(request):
    return PlainTextResponse(f"sign-ins {provider.sign_ins}, renewals {provider.renewals}, live {len(provider.refresh)}")


threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
print(origin, flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
