"""What a review lists: all of a session's work, one turn's, or what is new since the last look."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cockpit_core.model.review import ReviewFile, ReviewSheet, Scope
from cockpit_core.model.text import readable
from cockpit_core.views.review import paths_of
from cockpit_core.workspace import diffs
from cockpit_core.workspace.comparison import Ignored, compare
from cockpit_core.workspace.diffs import Listing
from cockpit_core.workspace.history import find_turn
from cockpit_core.workspace.notes import Notes
from cockpit_core.workspace.records import Change, Checkpoint, Entry, Step
from cockpit_core.workspace.store import Store, digest


@dataclass
class Work:
    """A session's files at one moment, and the steps that led there."""

    store: Store
    now: Checkpoint
    steps: list[Step]
    whole: Listing
    notes: Notes

    def listing(self, scope: Scope, paths: Collection[str] | None = None) -> Listing:
        if isinstance(scope, int):
            found = diffs.of_turn(self.store, find_turn(self.steps, scope))
        else:
            found = self.whole if scope == "all" else self._since_look
        if paths is None:
            return found
        own, apart = (
            [change for change in changes if readable(change.path) in paths]
            for changes in (found.own, found.apart)
        )
        return replace(found, own=own, apart=apart)

    def sheet(self, scope: Scope, paths: Collection[str] | None) -> ReviewSheet:
        listing, viewed = self.listing(scope, paths), set(self.notes.viewed)
        diff = listing.described(self.store)
        by_path = {readable(each.path): each for each in (*listing.own, *listing.apart)}
        since = (*self._since_look.own, *self._since_look.apart) if self.notes.look else ()
        fresh = {readable(change.path) for change in since}
        files = []
        for apart, described in ((False, diff.files), (True, diff.unattributed)):
            for each in described:
                version = version_of([by_path[path] for path in paths_of(each)])
                is_viewed = viewed_name(version) in viewed
                files.append(ReviewFile(each, version, is_viewed, each.path in fresh, apart))
        turns = (step for step in self.steps if step.kind == "turn")
        return ReviewSheet(
            scope=scope,
            root=readable(self.store.user.folder),
            tree=self.now.id,
            files=tuple(files),
            comments=tuple(self.notes.comments),
            turns=tuple((step.turn or 0, len(step.changes)) for step in turns),
            fresh=len(fresh) if self.notes.look else None,
            gaps=diff.gaps,
            merged_into=diff.merged_into,
            merged_as=diff.merged_as,
        )

    @cached_property
    def _since_look(self) -> Listing:
        """Only files that the session has had a hand in, also those that it has put back since."""
        if (look := self.notes.look) is None:
            return self.whole
        changes, gaps = compare(self.store, look, self.now)
        ignored = Ignored(self.store, self.now)
        changes = [each for each in changes if each.new or each.path not in ignored]
        own = {change.path for change in self.whole.own}
        own |= {change.path for step in self.steps for change in step.changes}
        apart = {change.path for change in self.whole.apart} - own
        return Listing(
            [change for change in changes if change.path in own],
            [change for change in changes if change.path in apart],
            [*self.whole.gaps, *gaps],
            self.now.id,
            self.whole.mixed,
        )


def version_of(changes: Sequence[Change]) -> str:
    """Of one file, which is two changes if it is renamed: its former path's and then its own."""
    first, last = changes[0], changes[-1]
    return f"{_name(first.path, first.old)}-{_name(last.path, last.new)}"


def viewed_name(version: str) -> str:
    """A file stays viewed for as long as it is the same, whatever it is compared with."""
    return version.rpartition("-")[2]


def _name(path: str, entry: Entry | None) -> str:
    return digest(f"{path}\0{entry.mode} {entry.id}" if entry else path)
