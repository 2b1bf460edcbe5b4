"""One repository's checkpoint store: a bare repository of ours, beyond the reach of its `git gc`.

It holds every tree of every checkpoint, but of the files only those that are uncommitted or that
a turn changed; the rest is borrowed when reading. Comparisons run here and not in the user's
repository, so they fetch nothing and run no program that a checkout names.
"""

import hashlib
import os
import shutil
import zlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from cockpit_core.disk import write_whole
from cockpit_core.workspace.checkouts import common_folder
from cockpit_core.workspace.git import NO_HOOKS, NOT_SPARSE, Git, terminated
from cockpit_core.workspace.records import Checkpoint, Entry

LARGEST_TEXT = 8 * 2**20
LARGEST_BINARY = 256 * 2**10
MOST_COPIED = 64 * 2**20  # by one checkpoint
_MOST_SYNCED = 100  # blobs of one checkpoint; a sync each for thousands would hold up the turn


def folder_for(stores: Path, top: str) -> Path:
    common = common_folder(top)
    name = common.parent.name if common.name.startswith(".") else common.name
    return stores / f"{name[:40]}-{digest(str(common))}"


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


class Store:
    """One piece of work's view of a store. `user` is git in the checkout, as its user runs it."""

    def __init__(self, folder: Path, user: Git, borrowed: Iterable[str] = ()) -> None:
        self.folder, self.user = folder, user
        self.objects = folder / "objects"
        self.scratch = folder / "scratch"
        self._written = 0
        self._borrowed = dict.fromkeys(borrowed)
        self.alone = user.within(folder).using(GIT_DIR=str(folder)).setting(NO_HOOKS | NOT_SPARSE)

    @classmethod
    def open(cls, stores: Path, user: Git) -> "Store":
        folder = folder_for(stores, user.folder)
        if not (folder / "HEAD").exists():
            _create(folder, user)
        return cls(folder, user, [str(common_folder(user.folder) / "objects")])

    @property
    def git(self) -> Git:
        """Sees the borrowed objects too."""
        return self.alone.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=self.search_path())

    def search_path(self) -> str:
        folders = [str(self.objects), *filter(os.path.isdir, self._borrowed)]
        escaped = (each.replace("\\", "\\\\").replace('"', '\\"') for each in folders)
        return ":".join(f'"{each}"' for each in escaped)

    def borrow_for(self, checkpoint: Checkpoint) -> None:
        self._borrowed |= {each.objects: None for _, each in checkpoint.walk() if each.objects}

    @cached_property
    def _algorithm(self) -> str:
        return "sha256" if "sha256" in (self.folder / "config").read_text() else "sha1"

    def id_of(self, data: bytes, kind: bytes = b"blob") -> str:
        return hashlib.new(self._algorithm, b"%s %d\0" % (kind, len(data)) + data).hexdigest()

    @property
    def empty(self) -> Checkpoint:
        return Checkpoint(self.id_of(b"", b"tree"))

    def put(self, data: bytes) -> str:
        """Git would skip a blob that it can borrow, and fail on a file that has just vanished."""
        name = self.id_of(data)
        if not self.holds(name):
            self._written += 1
            packed = zlib.compress(b"blob %d\0" % len(data) + data, 1)
            write_whole(self._path(name), packed, sync=self._written <= _MOST_SYNCED)
        return name

    def put_file(self, path: str) -> str:
        """Of any size."""
        if os.path.islink(path):
            return self.put(os.fsencode(os.readlink(path)))
        # Over its threshold git would write a pack, and `sweep` knows only loose objects.
        loose = self.alone.setting({"core.bigFileThreshold": "1024g"})
        return loose("hash-object", "-w", "--no-filters", "--", path)

    def holds(self, name: str) -> bool:
        try:
            return self._path(name).stat().st_size > 0  # a power cut may have emptied it
        except (FileNotFoundError, NotADirectoryError):
            return False

    def read(self, name: str) -> bytes:
        if self.holds(name):
            try:
                return zlib.decompress(self._path(name).read_bytes()).partition(b"\0")[2]
            except zlib.error:
                pass  # git says what is wrong with it
        return self.git.data("cat-file", "blob", name)

    def sizes(self, names: Iterable[str]) -> dict[str, int]:
        """Of those objects that can be read."""
        if not (given := "".join(f"{name}\n" for name in set(names))):
            return {}
        lines = self.git("cat-file", "--batch-check", given=given).splitlines()
        return {words[0]: int(words[2]) for words in map(str.split, lines) if len(words) == 3}

    def keep(self, names: Iterable[str]) -> None:
        """Copy borrowed blobs, smallest first, so that they outlast the commits that hold them."""
        sizes = self.sizes(name for name in names if not self.holds(name))
        room, chosen = MOST_COPIED, ""
        for name in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[name]
            if room >= 0 and sizes[name] <= LARGEST_TEXT:
                chosen += f"{name}\n"
        if chosen:
            pack = self.git.data("pack-objects", "--quiet", "--stdout", "--window=0", given=chosen)
            self.alone("unpack-objects", "-q", given=pack)

    def pack_trees(self, top: str) -> None:
        """Copy a borrowed tree and those below it, into a pack that lasts as long as the store."""
        options = ("--objects", "--no-object-names", "--filter=blob:none")
        names = self.git.data("rev-list", *options, top)
        self.git("pack-objects", "--quiet", "--window=0", f"{self.objects}/pack/pack", given=names)

    @property
    def has_pack(self) -> bool:
        return any(self.objects.glob("pack/*.idx"))

    def tree(
        self, entries: Mapping[str, Entry | None], index: Path | None = None, git: Git | None = None
    ) -> str:
        """The tree of `index`, or an empty one, with these entries put in or taken out."""
        with (git or self.alone).private_index(self.scratch, index) as staging:
            self.stage(staging, entries)
            return staging("write-tree", "--missing-ok")

    def stage(self, git: Git, entries: Mapping[str, Entry | None]) -> None:
        gone = [f"0 {'0' * len(self.empty.tree)}\t{path}" for path, e in entries.items() if not e]
        put = [f"{entry.mode} {entry.id}\t{path}" for path, entry in entries.items() if entry]
        if entries:
            git("update-index", "-z", "--index-info", given=terminated(gone + put))

    def sweep(self, trees: set[str], blobs: set[str]) -> None:
        """Remove each loose object that these do not need. Nothing else may be using the store."""
        options = ("--objects", "--no-object-names", "--missing=allow-any", "--stdin")
        given = "".join(f"{tree}\n" for tree in trees if self.holds(tree))
        needed = blobs.union(self.alone("rev-list", *options, given=given).split() if given else ())
        for cache in (self.folder / "checkouts", *self.scratch.iterdir()):
            shutil.rmtree(cache, ignore_errors=True)  # first, since it names objects that will go
        for path in self.objects.glob("??/*"):
            if path.parent.name + path.name not in needed:
                path.unlink()

    def _path(self, name: str) -> Path:
        return self.objects / name[:2] / name[2:]


def _create(folder: Path, user: Git) -> None:
    """Git's own layout, with HEAD last, since another session may be creating it too."""
    algorithm = user("rev-parse", "--show-object-format")
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in ("objects", "refs", "scratch"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    config = "[core]\nrepositoryFormatVersion = 1\nbare = true\n"
    write_whole(folder / "config", f"{config}[extensions]\nobjectFormat = {algorithm}\n".encode())
    write_whole(folder / "HEAD", b"ref: refs/heads/none\n")
