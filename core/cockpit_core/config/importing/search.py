"""Find role files, in the usual places or under given paths, and tell whose format each has."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from cockpit_core.config.importing import claude, codex, opencode
from cockpit_core.config.importing.found import Finding, Role
from cockpit_core.config.importing.front_matter import read_markdown
from cockpit_core.config.importing.other_files import why_no_role
from cockpit_core.config.text_files import FileError, tilde

_OPENCODE_CONFIGS = ("opencode.json", "opencode.jsonc")
# Within each vendor's own folder. Codex's config.toml is first, as it claims role files.
_PLACES = {
    "codex": ("config.toml", "agents.toml", "agents"),
    "claude": ("agents",),
    "opencode": (*opencode.FOLDERS, *_OPENCODE_CONFIGS),
    "gemini": ("agents",),
}
_MARKDOWN = {
    "claude": claude.read_claude,
    "opencode": opencode.read_opencode,
    "gemini": claude.read_gemini,
}

Candidate = tuple[Path, str]  # a file, and its vendor where the place tells


def search_usual_places(cwd: Path, env: Mapping[str, str]) -> list[Finding]:
    """The project's roles, then the user's. As with the vendors, the nearer of a name wins."""
    home = Path(env.get("HOME") or Path.home())
    own_folders = {
        "codex": Path(env.get("CODEX_HOME") or home / ".codex"),
        "claude": Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude"),
        "opencode": Path(env.get("XDG_CONFIG_HOME") or home / ".config") / "opencode",
        "gemini": home / ".gemini",
    }
    candidates = [found for folder in _project(cwd, home) for found in _in_project(folder)]
    for vendor, folder in own_folders.items():
        candidates += _in_vendor_folder(folder, vendor)
    return list(_without_shadowed(_read_all(candidates)))


def search_paths(paths: Sequence[Path]) -> list[Finding]:
    """A path may be a role file, a project, a vendor's folder or any folder of role files."""
    candidates: list[Candidate] = []
    others: list[FileError] = []
    for path in (Path(os.path.abspath(path)) for path in paths):
        if not path.is_dir():
            candidates.append((path, _vendor_of(path)))
            continue
        vendor = _vendor_of(path / "agents")
        found = list(_in_project(path))
        if not found and vendor == path.name.lstrip("."):
            found = list(_in_vendor_folder(path, vendor))
        candidates += found
        for file in () if found else _walk(path):
            if other := why_no_role(file, path):
                others.append(other)
            else:
                candidates.append((file, _vendor_of(file)))
    candidates.sort(key=lambda candidate: candidate[0].name != "config.toml")
    taken = dict(candidates)  # a file may have been given by its own path too
    return _read_all(candidates) + [each for each in others if each.path not in taken]


def _project(cwd: Path, home: Path) -> list[Path]:
    """The folders from here up to the repository's top, or just this one outside any."""
    folders = [cwd, *cwd.parents]
    top = next((n for n, folder in enumerate(folders) if os.path.exists(folder / ".git")), 0)
    return [folder for folder in folders[: top + 1] if folder != home]


def _in_project(folder: Path) -> Iterator[Candidate]:
    for vendor in _PLACES:
        yield from _in_vendor_folder(folder / f".{vendor}", vendor)
    configs = (folder / name for name in _OPENCODE_CONFIGS)
    if folder.name.lstrip(".") != "opencode":
        yield from ((path, "opencode") for path in configs if os.path.lexists(path))


def _in_vendor_folder(folder: Path, vendor: str) -> Iterator[Candidate]:
    suffix = ".toml" if vendor == "codex" else ".md"
    for place in (folder / name for name in _PLACES[vendor]):
        if os.path.isdir(place):
            files = _walk(place)
            yield from ((file, vendor) for file in files if file.suffix.lower() == suffix)
        elif os.path.lexists(place):
            yield place, vendor


def _walk(folder: Path) -> Iterator[Path]:
    """People link their agents in from elsewhere, so links are followed, each folder once."""
    seen = set()
    for root, folders, files in os.walk(folder, followlinks=True):
        if os.path.realpath(root) in seen:
            folders.clear()
            continue
        seen.add(os.path.realpath(root))
        folders[:] = sorted(set(folders) - {".git", ".venv", "node_modules"})
        for name in sorted(files):
            wanted = name.lower().endswith((".md", ".toml")) or name in _OPENCODE_CONFIGS
            if wanted and not name.startswith(".") and name != "SKILL.md":
                yield Path(root, name)


def _vendor_of(path: Path) -> str:
    """By the nearest folder that is a vendor's own."""
    for folder in path.parents:
        if folder.name.startswith(".") and folder.name[1:] in _PLACES:
            return folder.name[1:]
        if (folder.parent.name, folder.name) == (".config", "opencode"):
            return "opencode"
    return ""


def _read_all(candidates: Iterable[Candidate]) -> list[Finding]:
    findings: list[Finding] = []
    done: set[str] = set()
    for path, vendor in candidates:
        if os.path.realpath(path) not in done:
            done.add(os.path.realpath(path))
            try:
                findings += _read(path, vendor, done)
            except FileError as error:
                findings.append(error)
    return findings


def _read(path: Path, vendor: str, done: set[str]) -> list[Finding]:
    suffix = path.suffix.lower()
    if suffix == ".toml":
        return codex.read_codex(path, done)
    if suffix in (".json", ".jsonc"):
        return opencode.read_opencode_config(path)
    fields, body = read_markdown(path)
    if vendor not in _MARKDOWN and opencode.looks_like_opencode(fields):
        vendor = "opencode"
    elif vendor not in _MARKDOWN:
        vendor = "gemini" if claude.looks_like_gemini(fields) else "claude"
    return [_MARKDOWN[vendor](path, fields, body)]


def _without_shadowed(findings: Iterable[Finding]) -> Iterator[Finding]:
    first: dict[tuple[str, str], Role] = {}
    for finding in findings:
        if isinstance(finding, Role):
            winner = first.setdefault((finding.adapter, finding.name), finding)
            if winner is not finding:
                cause = f'"{finding.name}" in {tilde(winner.source)} takes its place.'
                finding = FileError(finding.source, cause)
        yield finding
