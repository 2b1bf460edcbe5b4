"""HTTP clients that go the way the asking client would: through its proxy, trusting its CAs."""

import ssl
import urllib.request
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2

# A tool may be silent for hours, so reading has no limit of its own.
_TIMEOUT = httpx2.Timeout(30, read=None)


def http_client(address: str, inherited: Mapping[str, str], **options: Any) -> httpx2.AsyncClient:
    """The engine's own environment is nearly empty, so httpx's reading of it would not do."""
    env = {name.lower(): value for name, value in inherited.items() if value}
    if "ssl_cert_file" in env or "ssl_cert_dir" in env:
        authorities = {"cafile": env.get("ssl_cert_file"), "capath": env.get("ssl_cert_dir")}
        options["verify"] = ssl.create_default_context(ssl.Purpose.SERVER_AUTH, **authorities)
    url = urlsplit(address)
    proxy = env.get(f"{url.scheme}_proxy") or env.get("all_proxy")
    direct = {"no": f"localhost,127.0.0.1,::1,{env.get('no_proxy', '')}"}
    bypassed = urllib.request.proxy_bypass_environment(url.hostname, direct)  # type: ignore[attr-defined]
    if proxy and not bypassed and env.get("no_proxy") != "*":
        options["proxy"] = proxy if "://" in proxy else f"http://{proxy}"
    return httpx2.AsyncClient(timeout=_TIMEOUT, trust_env=False, **options)
