"""Tell a session's own files from the user's, and know where credentials are kept."""

import os.path
import re
import tempfile
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePath

from cockpit_core.model.text import one_line
from cockpit_core.policy.checkouts import Checkout, checkouts_around
from cockpit_core.policy.paths import is_within

_STREAM = re.compile(r"/dev/(null|zero|tty|std(in|out|err)|fd/\d+)")
# Under the home.
CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube/config", ".docker/config.json", ".npmrc"),
    *(".config/gcloud", ".config/gh/hosts.yml", ".config/git/credentials", ".config/op"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"),
    *(".terraform.d/credentials.tfrc.json", ".vault-token", ".password-store", ".my.cnf"),
    *(".cache/huggingface/token", ".local/share/keyrings", "Library/Keychains"),
    *(".codex/auth.json", ".claude/.credentials.json", ".grok/auth.json", ".pi/agent/auth.json"),
    *(".local/share/opencode/auth.json", ".gemini/oauth_creds.json", ".qwen/oauth_creds.json"),
    *(".gemini/gemini-credentials.json", ".copilot/config.json", ".copilot/providers.json"),
)
_SECRET_NAME = re.compile(
    r"\.env(\..+)?|\.netrc|\.pgpass|\.pypirc|\.git-credentials|\.?credentials\.json"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
)
_PUBLIC_NAME = re.compile(r".*\.(pub|example|sample|template|dist|defaults)|known_hosts")
_SYSTEM_SECRET = re.compile(r"(/private)?/etc/(g?shadow|ssh/ssh_host_\w+_key)|/proc/[^/]+/environ")
_SYSTEM = ("/etc", "/private/etc", "/usr", "/bin", "/sbin", "/boot", "/dev", "/opt")


class Places:
    """As seen from one session. Every path given to it is real and absolute."""

    def __init__(self, root: str, worktree: str, folders: tuple[str, ...] = ()) -> None:
        self.root = root
        self.folders = folders  # in which it works beside its own
        self.worktree = os.path.realpath(worktree) if worktree else ""
        self.home = os.path.realpath(os.path.expanduser("~"))

    @cached_property
    def checkout(self) -> Checkout | None:
        return next(checkouts_around(self.root), None)

    def is_inside(self, path: str) -> bool:
        return any(is_within(path, own) for own in (self.worktree or self.root, *self.folders))

    def is_disposable(self, path: str) -> bool:
        """Whether no work of the user's can be there: in the session's worktree, or scratch."""
        return (bool(self.worktree) and is_within(path, self.worktree)) or self.is_scratch(path)

    def is_scratch(self, path: str) -> bool:
        """In a temporary folder, but not in the part of it where the home or the project is."""
        lived_in = [self.home, self.root, self.checkout.store if self.checkout else self.root]
        lived_in += self.folders
        for folder in {tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"}:
            folder = os.path.realpath(folder)
            if path != folder and is_within(path, folder):
                name = _first_name(path, folder)
                taken = [_first_name(kept, folder) for kept in lived_in if is_within(kept, folder)]
                if name.strip("?*") and not any(fnmatchcase(each, name) for each in taken):
                    return True
        return False

    def is_scratch_folder(self, folder: str) -> bool:
        """Whether a new file in it would be scratch, as in /tmp itself."""
        return self.is_scratch(os.path.join(os.path.realpath(folder), "new"))

    def is_in_project(self, path: str) -> bool:
        """Whether it is in any checkout of the session's project."""
        store = self.checkout.store if self.checkout else None
        return any(checkout.store == store for checkout in checkouts_around(path))

    def holds_settings(self, path: str) -> bool:
        """Whether even a new file there changes how other programs behave."""
        if is_within(path, self.home):
            name = _first_name(path, self.home)
            return name.startswith(".") and name != ".cache"
        return any(is_within(path, folder) for folder in _SYSTEM)

    def is_credential(self, path: str) -> bool:
        name = os.path.basename(path)
        if _PUBLIC_NAME.fullmatch(name) or path == f"{self.home}/.ssh/config":
            return False
        return bool(_SECRET_NAME.fullmatch(name)) or self.is_credential_store(path)

    def is_credential_store(self, path: str) -> bool:
        """Whether it is one of the user's or the system's own, as opposed to a project's."""
        in_home = any(is_within(path, place) for place in self._credentials)
        return in_home or bool(_SYSTEM_SECRET.fullmatch(path))

    def holds_credentials(self, folder: str) -> bool:
        return any(is_within(at, folder) and os.path.exists(at) for at in self._credentials)

    @cached_property
    def _credentials(self) -> list[str]:
        names = (*CREDENTIALS, ".netrc", ".pgpass", ".pypirc", ".git-credentials")
        return [os.path.join(self.home, name) for name in names]

    def shown(self, path: str) -> str:
        path = path.replace("/?*", "/*")
        if is_within(path, self.home) and self.home != "/":
            path = "~" + path[len(self.home) :]
        return one_line(path, 120)


def credential_pattern(home: str) -> str:
    """A regular expression, also valid in JavaScript, for paths where a read may find one.

    It is for code inside an agent, which uses it to choose the reads that it asks about.
    """
    stores = {os.path.join(home, name) for name in CREDENTIALS}
    stores |= set(map(os.path.realpath, stores))
    above = {str(folder) for store in stores for folder in PurePath(store).parents}
    within, folders = ("|".join(map(re.escape, sorted(paths))) for paths in (stores, above))
    names = f".*/(?!({_PUBLIC_NAME.pattern})$)({_SECRET_NAME.pattern})"
    return f"^(({within})(/.*)?|{folders}|{names}|{_SYSTEM_SECRET.pattern})$"


def is_stream(path: str) -> bool:
    return bool(_STREAM.fullmatch(path))


def _first_name(path: str, folder: str) -> str:
    return path[len(folder) :].lstrip("/").partition("/")[0]
