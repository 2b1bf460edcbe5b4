"""The SDK's real MCP server on loopback, open and guarded, beside a small OAuth server.

It prints its port. /open/mcp and /events/sse are public, /keyed/mcp wants a fixed bearer token,
and /guarded/mcp one from the OAuth server. /state shows its work; /expire ends its tokens;
/issue gives some, as if another program had logged in.
"""

import base64
import hashlib
import secrets
import socket
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Mount, Route

KEY = "a-fixed-bearer-token"

listener = socket.create_server(("127.0.0.1", 0))
ORIGIN = f"http://127.0.0.1:{listener.getsockname()[1]}"
server = MCPServer("web", log_level="ERROR")
state = {"access": [], "refresh": [], "issued": [], "grants": [], "revoked": 0, "clients": []}
state |= {"sums": [], "refreshed_by": []}
codes, sessions = {}, {}


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    state["sums"].append(a + b)
    return a + b


@server.tool()
def fill(size: int) -> str:
    """Make a long text."""
    return "x" * size


@server.tool()
async def grow(name: str, ctx: Context) -> str:
    """Add a tool."""
    server.add_tool(lambda: "new", name=name)
    await ctx.notify_tools_changed()
    return name


def guard(app, path, accepted):
    async def guarded(scope, receive, send):
        token = dict(scope["headers"]).get(b"authorization", b"").decode().removeprefix("Bearer ")
        metadata = f"{ORIGIN}/.well-known/oauth-protected-resource{path}/mcp"
        refusal = JSONResponse(
            {}, 401, {"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"'}
        )
        await (app if token in accepted else refusal)(scope, receive, send)

    return Mount(path, guarded)


async def forgetful(scope, receive, send):
    """A server of the handshake protocol, which drops its sessions when /expire is fetched."""
    headers = dict(scope["headers"])
    if headers.get(b"mcp-method") == b"server/discover":
        await JSONResponse({}, 400)(scope, receive, send)
    elif (session := headers.get(b"mcp-session-id")) and not sessions.setdefault(session, True):
        await JSONResponse({}, 404)(scope, receive, send)
    else:
        await streamable(scope, receive, send)


async def resource(_):
    return JSONResponse({"resource": f"{ORIGIN}/guarded/mcp", "authorization_servers": [ORIGIN]})


async def metadata(_):
    endpoints = {"authorization": "authorize", "token": "token", "registration": "register"}
    endpoints["revocation"] = "revoke"
    return JSONResponse(
        {f"{name}_endpoint": f"{ORIGIN}/{path}" for name, path in endpoints.items()}
        | {"issuer": ORIGIN, "code_challenge_methods_supported": ["S256"]}
        | {"response_types_supported": ["code"]}
    )


async def register(request):
    return JSONResponse(await request.json() | {"client_id": "registered-on-the-fly"}, 201)


async def authorize(request):
    asked = request.query_params
    codes[code := secrets.token_hex()] = asked["code_challenge"]
    state["clients"].append(asked["client_id"])
    answer = urlencode({"code": code, "state": asked["state"]})
    return RedirectResponse(f"{asked['redirect_uri']}?{answer}", 302)


async def token(request):
    form = await request.form()
    if form["grant_type"] == "authorization_code":
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        good = codes.pop(form["code"], None) == base64.urlsafe_b64encode(digest).decode().strip("=")
    else:
        good = form["refresh_token"] in state["refresh"]
        state["refreshed_by"].append(form.get("client_id"))
    if not good:
        return JSONResponse({"error": "invalid_grant"}, 400)
    state["grants"].append(form["grant_type"])
    return await issue(request)


async def issue(_):
    access, refresh = secrets.token_hex(), secrets.token_hex()
    state["access"].append(access)
    state["refresh"][:] = [refresh]
    state["issued"] += [access, refresh]
    tokens = {"access_token": access, "refresh_token": refresh}
    return JSONResponse(tokens | {"token_type": "Bearer", "expires_in": 3600})


async def revoke(_):
    state["revoked"] += 1
    state["refresh"].clear()
    return await expire(_)


async def expire(_):
    state["access"].clear()
    sessions.update(dict.fromkeys(sessions, False))
    return JSONResponse({})


async def show(_):
    return JSONResponse(state)


@asynccontextmanager
async def lifespan(_):
    async with server.session_manager.run():
        print(listener.getsockname()[1], flush=True)
        yield


streamable = server.streamable_http_app()
routes = [
    Mount("/open", streamable),
    Mount("/forgetful", forgetful),
    Mount("/events", server.sse_app()),
    guard(streamable, "/keyed", [KEY]),
    guard(streamable, "/guarded", state["access"]),
    Route("/.well-known/oauth-protected-resource/guarded/mcp", resource),
    Route("/.well-known/oauth-authorization-server", metadata),
    Route("/authorize", authorize),
    Route("/state", show),
    Route("/expire", expire),
    Route("/issue", issue),
    *(Route(f"/{act.__name__}", act, methods=["POST"]) for act in (register, token, revoke)),
]
config = uvicorn.Config(Starlette(routes=routes, lifespan=lifespan), log_level="critical")
uvicorn.Server(config).run([listener])
