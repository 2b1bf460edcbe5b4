"""Logins to HTTP servers. The SDK runs the flow, keeps the tokens and refreshes them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import anyio
from mcp.client import oauth

from cockpit_core.client.network import http_client
from cockpit_core.config.text_files import write_atomically
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.loose import as_text
from cockpit_core.model.router import Login
from cockpit_core.model.text import one_line
from cockpit_core.router.compress_router import SavedLogin, saved_login
from cockpit_core.router.targets import Route, Target

_USER = "operator"  # a home has one user, and the socket has checked who that is
_STATES: dict[str, Login] = {"authorized": "logged in", "expired": "expired"}
_DISCOVERY_SECONDS = 10.0


class Logins:
    def __init__(self, folder: Path) -> None:
        self._store = oauth.FileOAuthStore(folder, encryption_key=None)
        self._taken = folder / "taken-logins"

    async def auth(self, route: Route) -> oauth.UserAuth:
        """It opens no browser: without a token, a refused request raises."""
        await self.take_over(route)
        return await self._stored(route.target)

    async def state(self, route: Route) -> Login:
        try:
            status = await (await self._stored(route.target)).status()
        except (oauth.OAuthError, ValueError):
            return "logged out"
        return _STATES.get(status.state, "logged in" if self._untaken(route) else "logged out")

    async def take_over(self, route: Route) -> bool | None:
        """Copy the login of mcp-compress-router, once. None when there is none to copy."""
        if not (login := self._untaken(route)):
            return None
        with suppress(oauth.OAuthError, ValueError), anyio.move_on_after(_DISCOVERY_SECONDS):
            server = (await self._auth(route.target).discover()).authorization_server
            auth = self._auth(route.target, server.issuer if route.target.oauth.client_id else None)
            await auth.set_tokens(_tokens(login, server), overwrite=False)
            self._mark_taken(route.target)
            return True
        return False

    async def start(self, route: Route, port: int) -> str:
        target = route.target
        with _explained(route):
            auth = self._auth(target, await self._issuer(target))
            # A client that was registered by hand has a URI that its owner must be able to guess.
            usual = f"http://127.0.0.1:{port}/{{issuer_hash}}/callback"
            if target.oauth.client_id:
                usual = f"http://localhost:{port}/callback"
            given = target.oauth.redirect_uri.replace("{port}", str(port))
            request = await auth.start_authorization(session_id=_USER, redirect_uri=given or usual)
        return request.url

    async def finish(self, route: Route, redirect: str) -> None:
        with _explained(route):
            auth = self._auth(route.target, await self._issuer(route.target))
            await auth.finish_authorization(redirect, session_id=_USER)

    async def end(self, route: Route) -> Literal["revoked", "deleted", "absent"]:
        with _explained(route):
            if await self.take_over(route) is False:
                self._mark_taken(route.target)
                await (await self._stored(route.target)).delete_tokens(revoke=False)
                return "deleted"
            auth = await self._stored(route.target)
            if not await auth.get_tokens():
                return "absent"
            return "revoked" if await auth.delete_tokens() else "deleted"

    def _untaken(self, route: Route) -> SavedLogin | None:
        if not route.target.uses_oauth or self._mark(route.target).exists():
            return None
        return saved_login(route.file, route.name)

    def _mark(self, target: Target) -> Path:
        """While this file exists a logout lasts, though the other router still has the tokens."""
        return self._taken / hashlib.sha256(target.url.encode()).hexdigest()[:32]

    def _mark_taken(self, target: Target) -> None:
        write_atomically(self._mark(target), "")

    async def _stored(self, target: Target) -> oauth.UserAuth:
        issuer = None
        if target.oauth.client_id and (tokens := await self._auth(target).get_tokens()):
            issuer = tokens.authorization_server.issuer
        return self._auth(target, issuer)

    async def _issuer(self, target: Target) -> str | None:
        if not target.oauth.client_id:
            return None
        return (await self._auth(target).discover()).authorization_server.issuer

    def _auth(self, target: Target, issuer: str | None = None) -> oauth.UserAuth:
        given = target.oauth
        client = None
        if issuer:
            client = oauth.RegisteredClient(
                issuer=issuer, client_id=given.client_id, client_secret=given.client_secret or None
            )
        settings = oauth.ServerSettings(
            client=client,
            scopes=given.scope.split() or None,
            allow_fixed_redirect_uri=bool(given.client_id or given.redirect_uri),
        )
        app = oauth.OAuthApp(
            "Subagent Cockpit",
            store=self._store,
            server_settings={target.url: settings},
            http_client_factory=lambda: http_client(target.url, target.inherited),
        )
        return app.auth(target.url, user_id=_USER)


def _tokens(login: SavedLogin, server: oauth.AuthorizationServerMetadata) -> oauth.Tokens:
    """Its time of expiry is left out: a token that is refused is refreshed all the same."""
    client = None
    if client_id := as_text(login.client.get("client_id")):
        client = oauth.RegisteredClient(
            kind="dynamic",
            issuer=server.issuer,
            client_id=client_id,
            client_secret=as_text(login.client.get("client_secret")) or None,
            token_endpoint_auth_method=as_text(login.client.get("token_endpoint_auth_method"))
            or None,
        )
    return oauth.Tokens(
        access_token=login.tokens["access_token"],
        refresh_token=as_text(login.tokens.get("refresh_token")) or None,
        scopes=tuple(as_text(login.tokens.get("scope")).split()),
        authorization_server=server,
        client=client,
    )


@contextmanager
def _explained(route: Route) -> Iterator[None]:
    try:
        yield
    except oauth.PreRegistrationRequiredError as error:
        message = (
            f'The server "{route.name}" needs a client that you register with {error.issuer}. '
            "Give it the redirect URI http://localhost:PORT/callback, then set `oauth.clientId` "
            "and `oauth.callbackPort` in the server's entry."
        )
        raise CockpitError(Code.AUTH_REQUIRED, message) from None
    except (oauth.OAuthError, ValueError) as error:
        cause = one_line(route.target.scrub(str(error)), 400).rstrip(".")
        message = (
            f'The login to "{route.name}" failed: {cause}. Check that the server uses OAuth, '
            f"then run {route.command('login')} again."
        )
        raise CockpitError(Code.AUTH_REQUIRED, message) from None
