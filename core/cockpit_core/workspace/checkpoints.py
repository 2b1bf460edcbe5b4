"""Take a checkpoint of a checkout, at about the cost of `git status`, writing nothing into it."""

import fcntl
import hashlib
import os
import stat
import time
from contextlib import suppress

from msgspec import Struct

from cockpit_core.disk import write_whole
from cockpit_core.workspace import store as limits
from cockpit_core.workspace.checkouts import common_folder, git_folder, parents_of
from cockpit_core.workspace.git import Git, GitError, GitTimeoutError, terminated
from cockpit_core.workspace.records import (
    LINK,
    SUBMODULE,
    Checkpoint,
    Entry,
    Manifest,
    decode,
    encode,
)
from cockpit_core.workspace.store import Store, digest
from cockpit_core.workspace.survey import Special, Survey, copy_index, reader, survey

LARGEST_HASHED = 512 * 2**20  # a larger file is known by its size and time
_SETTLED_SECONDS = 2  # until then, a file could change again without its times changing
_LARGE_INDEX = 100_000  # bytes, or about a thousand files
_CONVERSIONS = ("filter", "text", "eol", "ident", "working-tree-encoding")
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"


class _Memo(Struct):
    """What the last checkpoint of a checkout found, so that the next need not read it again."""

    index: str = ""  # the stamp of the index that was copied
    special: Special = Special()
    files: dict[str, tuple[str, Entry]] = {}  # each with its stamp
    overlay: str = ""  # a digest of what was laid over the index to give `tree`
    tree: str = ""


def take(store: Store) -> Checkpoint:
    checkpoint, _ = take_with_survey(store)
    return checkpoint


def take_with_survey(store: Store) -> tuple[Checkpoint, Survey]:
    try:
        return _Reading(store, store.user, trusted=True).checkpoint()
    except GitTimeoutError:
        raise
    except GitError:  # a file may have changed under git's hands
        return _Reading(store, store.user, trusted=True).checkpoint()


class _Reading:
    def __init__(self, store: Store, user: Git, trusted: bool) -> None:
        self._store, self._user = store, user
        self._git = reader(user, trusted)
        self._top = user.folder
        self._cache = store.folder / "checkouts" / digest(self._top)
        self._objects = str(common_folder(self._top) / "objects")
        self._room = limits.MOST_COPIED
        self._gaps: list[str] = []

    def checkpoint(self) -> tuple[Checkpoint, Survey]:
        self._cache.mkdir(parents=True, exist_ok=True)
        with open(self._cache / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # sessions in one checkout share the cache
            return self._read()

    def _read(self) -> tuple[Checkpoint, Survey]:
        store, index, memo = self._store, self._cache / "index", _Memo()
        remembered = b""
        with suppress(OSError, ValueError):
            memo = decode(remembered := (self._cache / "memo").read_bytes(), _Memo)
        (self._cache / "index.lock").unlink(missing_ok=True)  # left by a git that was killed
        if (now := _index_stamp(self._top)) != memo.index:
            (self._cache / "memo").unlink(missing_ok=True)
            memo = _Memo(now, copy_index(self._git, index), memo.files)
            if index.stat().st_size > _LARGE_INDEX and not store.has_pack:
                self._pack_trees()
        found = survey(self._git, index, memo.special, store.folder.parent.parent)
        overlay = self._entries(found.suspects, memo)
        uncommitted = {path: entry for path, entry in overlay.items() if entry}
        nested = self._nested(found.repositories)
        for path in nested.keys() & memo.special.submodules.keys():
            if head := self._git.within(os.path.join(self._top, path)).commit_of("HEAD"):
                overlay[path] = Entry(SUBMODULE, head)
        if (laid := digest(encode(sorted(overlay.items())).decode())) != memo.overlay:
            memo.overlay, memo.tree = laid, store.tree(overlay, index)
        manifest = store.put(encode(Manifest(uncommitted, found.ignored)))
        gaps = (*found.gaps, *self._gaps)
        checkpoint = Checkpoint(memo.tree, self._objects, manifest, nested, gaps)
        store.borrow_for(checkpoint)
        store.keep(name for name in found.staged.values() if name.strip("0"))
        if (data := encode(memo)) != remembered:
            write_whole(self._cache / "memo", data)
        return checkpoint, found

    def _pack_trees(self) -> None:
        """Else git writes and syncs a file for each folder, as it still does if this fails."""
        if top := self._git.ask("rev-parse", "--quiet", "--verify", "HEAD^{tree}"):
            self._store.borrow_for(Checkpoint(top, self._objects))
            with suppress(GitError):  # a partial clone may lack trees
                self._store.pack_trees(top)

    def _nested(self, paths: list[str]) -> dict[str, Checkpoint]:
        nested = {}
        for path in paths:
            inner = self._user.within(os.path.join(self._top, path))
            try:
                nested[path], _ = _Reading(self._store, inner, trusted=False).checkpoint()
            except GitTimeoutError:
                raise
            except GitError as error:
                self._gaps.append(f"The repository {inner.folder} cannot be read: {error.message}")
        return nested

    def _entries(self, suspects: dict[str, Entry | None], memo: _Memo) -> dict[str, Entry | None]:
        """Each suspect as it is on disk. One that cannot be read is left out, and is a gap."""
        entries: dict[str, Entry | None] = dict.fromkeys(suspects)
        present = self._files_among(list(suspects))
        attributes = self._attributes(list(present))
        stamps = {path: f"{stamp(info)} {attributes[path]}" for path, info in present.items()}
        settled = time.time() - _SETTLED_SECONDS
        fresh = {}
        for path in sorted(present, key=lambda path: present[path].st_size):
            known = memo.files.get(path)
            if known and known[0] == stamps[path]:
                entries[path] = known[1]
                continue
            self._git.check_time("Reading the uncommitted files")
            try:
                fresh[path] = self._copy(path, present[path], attributes[path][0] == "lfs")
            except FileNotFoundError:
                pass
            except PermissionError as error:
                del entries[path]
                self._gaps.append(f"{self._top}/{path} cannot be read: {error.strerror}.")
        entries |= self._as_git_would_add(fresh, suspects)
        memo.files = {
            path: (stamps[path], entry)
            for path, entry in entries.items()
            if entry and present[path].st_ctime < settled
        }
        return entries

    def _files_among(self, paths: list[str]) -> dict[str, os.stat_result]:
        folders = {parent for path in paths for parent in parents_of(path)}
        links = {folder for folder in folders if os.path.islink(os.path.join(self._top, folder))}
        present = {}
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError):
                info = os.lstat(os.path.join(self._top, path))
                is_file = stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)
                if is_file and (not links or links.isdisjoint(parents_of(path))):
                    present[path] = info
        return present

    def _attributes(self, paths: list[str]) -> dict[str, list[str]]:
        if not paths:
            return {}
        # With no index to load, this takes no longer in a huge repository.
        light = self._git.using(GIT_INDEX_FILE=str(self._cache / "no-index"))
        given = terminated(paths)
        values = light.records("check-attr", "--stdin", *_CONVERSIONS, given=given)[2::3]
        step = len(_CONVERSIONS)
        return {path: values[at * step : (at + 1) * step] for at, path in enumerate(paths)}

    def _copy(self, path: str, info: os.stat_result, lfs: bool) -> Entry:
        """Save the file's bytes if they are few. The `id` is left empty for git to work out."""
        store, place, size = self._store, os.path.join(self._top, path), info.st_size
        if stat.S_ISLNK(info.st_mode):
            name = store.put(os.fsencode(os.readlink(place)))
            return Entry(LINK, name, name)
        mode = "100755" if info.st_mode & stat.S_IXUSR else "100644"
        name = raw = ""
        with open(place, "rb") as file:
            start = file.read(8000)  # as far as git looks for a NUL
            file.seek(0)
            largest = limits.LARGEST_BINARY if b"\0" in start else limits.LARGEST_TEXT
            if size <= min(largest, self._room):
                self._room -= size
                raw = store.put(file.read(largest))
            if size > LARGEST_HASHED:
                name = store.id_of(f"{size} {info.st_mtime_ns}".encode(), b"unread")
            elif lfs and size and not start.startswith(LFS_POINTER):
                file.seek(0)
                content = hashlib.file_digest(file, "sha256").hexdigest()
                name = store.put(LFS_POINTER + f"oid sha256:{content}\nsize {size}\n".encode())
        return Entry(mode, name, raw, stat.S_IMODE(info.st_mode))

    def _as_git_would_add(
        self, fresh: dict[str, Entry], indexed: dict[str, Entry | None]
    ) -> dict[str, Entry]:
        """Git applies line endings, filters and `core.fileMode`, in an index of just these."""
        store = self._store
        entries = {path: entry for path, entry in fresh.items() if entry.id}
        if entries and self._git.ask("config", "--bool", "core.fileMode") == "false":
            for path, entry in entries.items():
                old = indexed[path]
                mode = LINK if entry.mode == LINK else old.mode if old else "100644"
                entries[path] = Entry(mode, entry.id, entry.raw, entry.permissions)
        if not (asked := [path for path in fresh if path not in entries]):
            return entries
        store.borrow_for(Checkpoint("", self._objects))
        writing = self._git.using(
            GIT_OBJECT_DIRECTORY=str(store.objects),
            GIT_ALTERNATE_OBJECT_DIRECTORIES=store.search_path(),
        )
        with writing.private_index(store.scratch) as git:
            store.stage(git, {path: indexed[path] for path in asked if indexed[path]})
            adding = ("--add", "--remove", "--replace")
            git.update_index(*adding, paths=(path for path in asked if fresh[path].raw))
            git.update_index(*adding, "--info-only", paths=(p for p in asked if not fresh[p].raw))
            for record in git.records("ls-files", "--stage"):
                facts, path = record.split("\t", 1)
                mode, name, _ = facts.split()
                entries[path] = Entry(mode, name, fresh[path].raw, fresh[path].permissions)
        return entries


def stamp(info: os.stat_result) -> str:
    return f"{info.st_ino} {info.st_mode} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def _index_stamp(top: str) -> str:
    try:
        with open(git_folder(top) / "index", "rb") as file:
            info = os.fstat(file.fileno())
            file.seek(max(info.st_size - 20, 0))
            return f"{stamp(info)} {file.read().hex()}"  # it ends with its checksum
    except FileNotFoundError:
        return "none"
