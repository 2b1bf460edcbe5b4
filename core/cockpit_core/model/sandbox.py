"""What a session's sandbox allows."""

from msgspec import Struct

# Set for the engine's own git, which then runs hooks and filters in that session's sandbox.
CONFINEMENT_VARIABLE = "SUBAGENT_COCKPIT_CONFINEMENT"


class Unhidden(Struct, frozen=True, array_like=True):
    """A file or folder that a rule denies reading, where there is no sandbox to hide it."""

    path: str
    rule: str
    ignored: bool = False  # by git, so that most searches pass it by


class Confinement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """With an environment, this is all that it takes to build the sandbox."""

    home: str  # the cockpit's
    name: str  # of the folder under `sandboxes/` that holds its private files
    session: int = 0  # its key
    directory: str
    folders: tuple[str, ...] = ()  # real paths, which are opened and guarded as `directory` is
    worktree: str = ""
    branch: str = ""
    base: str = ""  # the branch, or else the commit, that the worktree started from
    only_hides: bool = False  # the paths of read denies are hidden, and nothing else is confined
    read_only: bool = False
    writable: tuple[str, ...] = ()  # as the config has them
    readable: tuple[str, ...] = ()
    network: tuple[str, ...] | None = None  # None leaves it open
    deny: tuple[str, ...] = ()  # the rules on paths and addresses
    variables: tuple[str, ...] = ()  # those that the subagent's `env` names, which always pass
    servers: tuple[str, ...] = ()  # routed MCP servers, which run outside
