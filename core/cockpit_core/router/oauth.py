"""Logins to HTTP servers. The SDK runs the flow, keeps the tokens and refreshes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from mcp.client import oauth

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.router import Login
from cockpit_core.model.text import one_line
from cockpit_core.router.network import http_client
from cockpit_core.router.targets import Route, Target

_USER = "operator"  # a home has one user, and the socket has checked who that is
_STATES: dict[str, Login] = {"authorized": "logged in", "expired": "expired"}


class Logins:
    def __init__(self, folder: Path) -> None:
        self._store = oauth.FileOAuthStore(folder, encryption_key=None)

    async def auth(self, target: Target) -> oauth.UserAuth:
        """It opens no browser: without a token, a refused request raises."""
        issuer = None
        if target.oauth.client_id and (tokens := await self._auth(target).get_tokens()):
            issuer = tokens.authorization_server.issuer
        return self._auth(target, issuer)

    async def state(self, target: Target) -> Login:
        try:
            status = await (await self.auth(target)).status()
        except (oauth.OAuthError, ValueError):
            return "logged out"
        return _STATES.get(status.state, "logged out")

    async def start(self, route: Route, port: int) -> str:
        target = route.target
        with _explained(route):
            auth = self._auth(target, await self._issuer(target))
            # A client that was registered by hand has a URI that its owner must be able to guess.
            usual = f"http://127.0.0.1:{port}/{{issuer_hash}}/callback"
            if target.oauth.client_id:
                usual = f"http://localhost:{port}/callback"
            request = await auth.start_authorization(
                session_id=_USER, redirect_uri=target.oauth.redirect_uri or usual
            )
        return request.url

    async def finish(self, route: Route, redirect: str) -> None:
        with _explained(route):
            auth = self._auth(route.target, await self._issuer(route.target))
            await auth.finish_authorization(redirect, session_id=_USER)

    async def end(self, route: Route) -> Literal["revoked", "deleted", "absent"]:
        with _explained(route):
            auth = await self.auth(route.target)
            if not await auth.get_tokens():
                return "absent"
            return "revoked" if await auth.delete_tokens() else "deleted"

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
            http_client_factory=lambda: http_client(target),
        )
        return app.auth(target.url, user_id=_USER)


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
