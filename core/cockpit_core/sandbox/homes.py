"""What a sandbox sees of a user's home.

Any hidden entry may hold a login, so those are out of sight unless they are known to be harmless.
Everything else, such as the user's other projects, can be read.
"""

import os
import pwd
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cockpit_core.policy.paths import is_within
from cockpit_core.sandbox.mounts import Mounts

_SHELL_FILES = (
    *(".profile", ".bash_profile", ".bash_login", ".bashrc", ".zshenv", ".zprofile", ".zshrc"),
)
_TOOLCHAINS = (
    *(".asdf", ".bun", ".deno", ".dotnet", ".fnm", ".ghcup", ".goenv", ".jdks", ".jenv", ".gem"),
    *(".linuxbrew", ".nix-profile", ".nodenv", ".nvm", ".opam", ".pixi", ".pyenv", ".rbenv"),
    *(".rustup", ".rvm", ".rye", ".sdkman", ".virtualenvs", ".volta", ".conda", ".juliaup"),
    *(".local/bin", ".local/include", ".local/lib", ".local/libexec", ".local/opt", ".local/pipx"),
    *(f".local/share/{name}" for name in ("fnm", "fonts", "gem", "mise", "pipx", "pnpm", "uv")),
    *(".local/share/virtualenvs", ".local/state/mise", ".local/state/fnm_multishells"),
    *(".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress", ".cargo/bin", ".cargo/env"),
    *(".config/git/ignore", ".config/git/attributes", ".config/mise", ".config/ruff"),
    *(".tool-versions", ".nvmrc", ".python-version", ".editorconfig"),
)
# Shown without the lines that hold a login.
_SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".condarc", ".gemrc", ".pip/pip.conf"),
    *(".config/pip/pip.conf", ".config/uv/uv.toml", ".config/go/env", ".config/pnpm/rc"),
    *(".cargo/config.toml", ".cargo/config"),
)
_CACHES = (
    *(".cache", ".npm", ".cargo", "go/pkg", ".gradle", ".m2", ".ivy2", ".sbt", ".nuget", ".hex"),
    *(".bun/install/cache", ".local/share/pnpm/store", ".yarn/berry", ".local/state", ".pub-cache"),
)
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "XDG_STATE_HOME", "CARGO_HOME", "GOCACHE", "GOMODCACHE", "UV_CACHE_DIR"),
    *("npm_config_cache", "NPM_CONFIG_CACHE", "PIP_CACHE_DIR", "GRADLE_USER_HOME", "CCACHE_DIR"),
)
_SETTING_VARIABLES = ("PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig")
_XDG = {".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME"}
_MOST_LOOSE_FILES = 300  # each is a mount of its own


def homes(env: Mapping[str, str]) -> list[str]:
    """The one that programs will use comes first."""
    found = [env.get("HOME", ""), os.environ.get("HOME", "")]
    with suppress(KeyError):
        found.append(pwd.getpwuid(os.getuid()).pw_dir)
    real = (os.path.realpath(home) for home in found if os.path.isabs(home))
    return [home for home in dict.fromkeys(real) if home != "/" and os.path.isdir(home)]


def shared_folders(home: str) -> list[str]:
    """Those that hold the files of many programs, and so are never shown for the sake of one."""
    names = (".cache", ".config", ".local", ".local/share", ".local/state")
    return [home, *(os.path.join(home, name) for name in names)]


def caches(home: str, env: Mapping[str, str]) -> list[str]:
    named = (env.get(name, "") for name in _CACHE_VARIABLES)
    return [*placed(_CACHES, home, env), *filter(os.path.isabs, named)]


def is_unused(cache: str, home: str) -> bool:
    """Whether it is that of a tool which has left nothing in this home."""
    name = os.path.relpath(cache, home)
    top = name.partition("/")[0]
    is_optional = name in _CACHES and top not in (".cache", ".local")
    return is_optional and not os.path.lexists(os.path.join(home, top))


def settings(home: str, env: Mapping[str, str]) -> Iterator[str]:
    yield from placed(_SETTINGS, home, env)
    yield from filter(os.path.isabs, (env.get(name, "") for name in _SETTING_VARIABLES))
    if os.path.isabs(cargo := env.get("CARGO_HOME", "")):
        yield os.path.join(cargo, "config.toml")


def shell_files(home: str) -> list[str]:
    return [os.path.join(home, name) for name in _SHELL_FILES]


def fill(mounts: Mounts, home: str, env: Mapping[str, str], *, writable: bool, whole: bool) -> None:
    """Put back what may be seen of a home that has been emptied."""
    loose = 0
    with suppress(OSError), os.scandir(home) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            is_hidden = entry.name.startswith(".")
            if is_hidden and not whole:
                continue
            if entry.is_symlink():
                mounts.link(entry.path)
            elif entry.is_dir() or (loose := loose + 1) <= _MOST_LOOSE_FILES:
                mounts.show(entry.path)
                if writable and not is_hidden:
                    mounts.put(entry.path, "write")
    for folder in filter(os.path.isabs, (env.get(name, "") for name in _XDG.values())):
        if is_within(folder, home) and not whole:
            mounts.hide(folder)
    for path in placed(_TOOLCHAINS, home, env):
        mounts.show(path)


def linked_files(home: str) -> Iterator[str]:
    """Where the hidden files are that a manager of dotfiles has linked into the home."""
    for link in filter(Path.is_symlink, Path(home).glob(".*")):
        if link.name not in _TOOLCHAINS and link.is_file():
            yield os.path.realpath(link)


def placed(names: Iterable[str], home: str, env: Mapping[str, str]) -> Iterator[str]:
    """Each name in the home, and also wherever an XDG variable has moved its folder to."""
    for name in names:
        yield os.path.join(home, name)
        for usual, variable in _XDG.items():
            if name.startswith(usual) and os.path.isabs(env.get(variable, "")):
                yield os.path.join(env[variable], name.removeprefix(usual))
