"""Where logins are kept: in files, in variables, behind sockets and inside settings."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_core.policy.places import CREDENTIALS
from cockpit_core.sandbox.homes import placed

# Most of a home's hidden folders are out of sight anyway. These stay so where it is shown whole.
_IN_HOME = (
    *CREDENTIALS,
    *(".netrc", ".pgpass", ".pypirc", ".git-credentials", ".docker", ".kube", ".Xauthority"),
    *(".config/gh", ".config/glab-cli", ".config/tea", ".config/hub", ".config/containers"),
    *(".local/share/uv/credentials", ".local/share/gem/credentials", ".claude.json", "snap"),
)
# An agent's own program may be installed in these, so that a part of one may be shown.
_AGENT_HOMES = (
    *(".codex", ".claude", ".grok", ".pi", ".gemini", ".qwen", ".copilot", ".cursor"),
    *(".config/opencode", ".local/share/opencode"),
)
_SYSTEM = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private"),
    *("/etc/krb5.keytab", "/etc/apt/auth.conf", "/etc/apt/auth.conf.d"),
)
_NAMING_A_STORE = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR", "NETRC"),
    *("CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "DOCKER_CONFIG", "KUBECONFIG"),
    *("GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "GNUPGHOME", "PASSWORD_STORE_DIR", "PGPASSFILE"),
    *("REGISTRY_AUTH_FILE", "XAUTHORITY"),
)
_NAMING_AN_AGENT_HOME = ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "GROK_HOME", "PI_CODING_AGENT_DIR")
NAMING_A_SOCKET = (
    *("SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DOCKER_HOST", "CONTAINER_HOST", "TMUX", "STY"),
    *("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
)
_SECRET_VARIABLE = re.compile(
    r"(^|_)(TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)?|(API|ACCESS|SECRET|PRIVATE)KEY|KEY|KEY_ID|PAT)$"
    r"|(^|_)(TOKEN|SECRET|PASSWORD|API_KEY)_|CREDENTIAL|(^|_)_?AUTH(TOKEN|_CONFIG|_HEADER)?$"
    r"|^(PGPASSWORD|MYSQL_PWD|BW_SESSION|OP_SESSION_\w+|(OPENCODE|CODEX)_CONFIG(_CONTENT)?)$",
    re.IGNORECASE,
)
_SECRET_LINE = re.compile(
    r"^[^=\n]*(_auth\w*|token|passw(or)?d|pass|secret|extraheader|npmAuth\w+)\"?\s*[=:].*\n?",
    re.IGNORECASE | re.MULTILINE,
)
_ASSIGNMENT = re.compile(
    r"""((?:^|[\s;#]))(\w+)=(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|\$\([^()]*+\)|[^\s;"'`()])*+""", re.M
)
_LOGIN_IN_ADDRESS = re.compile(
    r"(?<=://)[^/\s@]*:[^/\s@]*@|(?:(?<=https://)|(?<=http://))[^/\s@]+@"
)


def stores(homes: list[str], env: Mapping[str, str]) -> list[str]:
    found = [path for home in homes for path in placed(_IN_HOME, home, env)]
    found += [*_SYSTEM, *map(str, Path("/etc/ssh").glob("ssh_host_*_key"))]
    return [*filter(os.path.exists, found), *_named_by(env, _NAMING_A_STORE)]


def agent_homes(homes: list[str], env: Mapping[str, str]) -> list[str]:
    found = [path for home in homes for path in placed(_AGENT_HOMES, home, env)]
    return found + _named_by(env, _NAMING_AN_AGENT_HOME)


def sockets() -> Iterator[str]:
    """Those that listen now. A read-only mount does not keep a program from connecting."""
    with suppress(OSError), open("/proc/net/unix", "rb") as table:
        for line in table:
            fields = line.rstrip(b"\n").split(None, 7)
            if len(fields) == 8 and fields[7].startswith(b"/"):
                yield os.fsdecode(fields[7])


def is_secret_variable(name: str) -> bool:
    return bool(_SECRET_VARIABLE.search(name))


def without_logins(text: str) -> str:
    """Settings, such as an .npmrc, that still say where the registry is."""
    return without_passwords(_SECRET_LINE.sub("", text))


def without_exports(script: str) -> str:
    """A shell's start-up file, which would otherwise set the withheld variables again."""

    def emptied(match: re.Match[str]) -> str:
        return f"{match[1]}_withheld=" if is_secret_variable(match[2]) else match[0]

    return _ASSIGNMENT.sub(emptied, script)


def without_passwords(text: str) -> str:
    return _LOGIN_IN_ADDRESS.sub("", text)


def _named_by(env: Mapping[str, str], names: tuple[str, ...]) -> list[str]:
    values = (path for name in names for path in env.get(name, "").split(os.pathsep))
    return [path for path in values if os.path.isabs(path) and path != os.devnull]
