"""Send one push to `notify.url`, in a form that suits both ntfy and a webhook."""

import asyncio
import ssl
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from cockpit_core.model.loose import Json

if TYPE_CHECKING:
    import httpx2

_SECONDS = 10.0
# With these, ntfy 2.10 and later takes the title and the message from the JSON. Others ignore them.
_HEADERS = {
    "Content-Type": "application/json",
    "X-Template": "yes",
    "X-Title": "{{.title}}",
    "X-Message": "{{.message}}",
}
_ADVICE = {
    3: "Redirects are not followed: give the final address.",
    401: "Put a login in the address: https://USER:PASSWORD@HOST/TOPIC.",
    403: "Check the login in the address, and that it may post there.",
    429: "It has had too many requests.",
}


async def post(url: str, push: Json, env: Mapping[str, str]) -> str:
    """Returns what went wrong, or "". Of the address, that names only the host."""
    headers = _HEADERS | ({"X-Click": push["url"]} if push["url"] else {})
    host = "its host"
    try:
        host = urlsplit(url).hostname or host
        status = await asyncio.wait_for(_status(url, headers, push, env), _SECONDS)
    except TimeoutError:
        return f"notify.url: {host} did not answer within {_SECONDS:.0f} s."
    except Exception as error:  # httpx has several families, and their texts may hold the address
        return f"notify.url: nothing reached {host} ({_cause(error)}). Check the address."
    if status // 100 == 2:
        return ""
    advice = _ADVICE.get(status) or _ADVICE.get(status // 100, "Check the address and the server.")
    return f"notify.url: {host} answered with HTTP {status}. {advice}"


async def _status(url: str, headers: dict[str, str], push: Json, env: Mapping[str, str]) -> int:
    client = await asyncio.to_thread(_client, url, env)
    async with client:
        body = msgspec.json.encode(push)
        async with client.stream("POST", url, headers=headers, content=body) as response:
            return response.status_code


def _client(url: str, env: Mapping[str, str]) -> "httpx2.AsyncClient":
    """Importing httpx and reading the certificates both take a while."""
    from cockpit_core.client.network import http_client

    return http_client(url, env)


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message
    return getattr(error, "strerror", None) or type(error).__name__
