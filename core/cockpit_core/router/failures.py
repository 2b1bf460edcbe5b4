"""Why a server or a call failed, in words that say how to fix it."""

from enum import Enum, auto

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.text import plain
from cockpit_core.router.targets import Route


class Kind(Enum):
    FAILED = auto()
    ABSENT = auto()
    HUNG = auto()
    NEEDS_LOGIN = auto()
    SESSION_LOST = auto()  # the server turned the call away unread, so it may be sent again


class ServerError(CockpitError):
    def __init__(self, route: Route, what: str, kind: Kind = Kind.FAILED) -> None:
        code = Code.AUTH_REQUIRED if kind is Kind.NEEDS_LOGIN else Code.AGENT_ERROR
        super().__init__(code, f'The server "{route.name}" {plain(what)}')
        self.kind = kind


def unusable(route: Route) -> CockpitError:
    where = route.file or "router.toml in the cockpit's home"
    fix = f"Correct its entry in {where}"
    if not route.entry.problem:
        fix = f"Set that where the client starts, or correct the entry in {where}"
    problem = route.problem if route.problem.endswith("?") else f"{route.problem}."
    message = f'The server "{route.name}" cannot be used: {problem} {fix}.'
    return CockpitError(Code.CONFIG_INVALID, message)


def needs_login(route: Route) -> ServerError:
    what = f"needs a login. Run {route.command('login')} in a terminal, then try again."
    return ServerError(route, what, Kind.NEEDS_LOGIN)


def refused_credentials(route: Route, status: int) -> ServerError:
    what = f"refused its credentials (HTTP {status}). Check its `headers` and their variables."
    return ServerError(route, what)


def hung(route: Route, last_words: str) -> ServerError:
    seconds = route.entry.settings.startup_timeout
    what = (
        f"did not answer within {seconds:g} s of its start. {_check(route)}, "
        f"or raise its `startupTimeout`.{last_words}"
    )
    return ServerError(route, what, Kind.HUNG)


def would_not_start(route: Route, cause: str, last_words: str = "") -> ServerError:
    what = "could not be reached" if route.target.url else "would not start"
    return ServerError(route, f"{what}: {cause}. {_check(route)}.{last_words}", Kind.ABSENT)


def cut_off(route: Route, tool: str, cause: str, last_words: str = "") -> ServerError:
    return ServerError(
        route,
        f"did not answer the call of {tool}: {cause}. The call may have run, so it was not sent "
        f"again; check its effect before you repeat it.{last_words}",
    )


def _check(route: Route) -> str:
    what = "`url` and the network" if route.target.url else "`command`, `args` and PATH"
    return f"Check its {what} (see {route.command('get')})"
