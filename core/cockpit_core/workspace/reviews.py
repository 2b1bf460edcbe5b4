"""All that a review asks of git and of its notes, as coroutines."""

import os
import uuid
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.review import MOST_COMMENTS, Comment, Discard, Lines, ReviewSheet, Scope
from cockpit_core.views import review as view
from cockpit_core.workspace import checkpoints, diffs, discarding, notes
from cockpit_core.workspace.history import History
from cockpit_core.workspace.records import Checkpoint
from cockpit_core.workspace.sheets import Work, viewed_name
from cockpit_core.workspace.store import LARGEST_TEXT, Store
from cockpit_core.workspace.workspace import Site, Workspace

_MOST_SHOWN = 200  # checkpoints that sheets were made from, any of which may become a last look
_MOST_VIEWED = 40_000


class Reviews:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._shown: dict[tuple[str, str], Checkpoint] = {}  # by session and tree, the latest last

    async def sheet(
        self, site: Site, known: diffs.Known, scope: Scope, paths: Collection[str] | None
    ) -> ReviewSheet:
        def read(store: Store, history: History) -> tuple[ReviewSheet, Checkpoint]:
            work = _work(store, history, site, known)
            return work.sheet(scope, paths), work.now

        sheet, now = await self._workspace.read(site, read)
        self._shown.pop((site.session, sheet.tree), None)
        self._shown[site.session, sheet.tree] = now
        if len(self._shown) > _MOST_SHOWN:
            del self._shown[next(iter(self._shown))]
        return sheet

    async def mark_looked(self, site: Site, tree: str) -> None:
        """Where that moment is no longer known the earlier look stands, so that more is new."""
        shown = self._shown.get((site.session, tree))

        def mark(store: Store, history: History) -> None:
            look = shown
            if look is None or not all(store.holds(each.manifest) for _, each in look.walk()):
                look = checkpoints.take(store)  # the engine is another, or a sweep has been
            if look.id == tree:
                with notes.editing(history) as kept:
                    kept.look = look

        await self._workspace.read(site, mark)

    async def mark_viewed(self, site: Site, version: str, viewed: bool) -> None:
        def mark(history: History) -> None:
            name = viewed_name(version)[:64]
            with notes.editing(history) as kept:
                others = [each for each in kept.viewed[-_MOST_VIEWED:] if each != name]
                kept.viewed = [*others, name] if viewed else others

        await self._workspace.in_history(site, mark)

    async def put_comment(self, site: Site, comment: Comment) -> tuple[Comment, ...]:
        def put(history: History) -> tuple[Comment, ...]:
            with notes.editing(history) as kept:
                others = [each for each in kept.comments if each.id != comment.id]
                if comment.text and len(others) >= MOST_COMMENTS:
                    message = f"{MOST_COMMENTS} comments wait already. Send them first."
                    raise CockpitError(Code.LIMIT_EXCEEDED, message)
                named = replace(comment, id=comment.id or uuid.uuid4().hex)
                kept.comments = view.in_order([*others, named] if comment.text else others)
            return tuple(kept.comments)

        return await self._workspace.in_history(site, put)

    async def comments(self, site: Site) -> list[tuple[Comment, Lines | None]]:
        """Each with where its lines are in the file now."""
        top = site.top

        def locate(history: History) -> list[tuple[Comment, Lines | None]]:
            comments = notes.read(history).comments
            return [(each, _lines_now(top, each)) for each in comments]

        return await self._workspace.in_history(site, locate)

    async def drop_comments(self, site: Site, sent: Collection[Comment]) -> None:
        """One that has been added or reworded meanwhile stays."""

        def drop(history: History) -> None:
            with notes.editing(history) as kept:
                kept.comments = [each for each in kept.comments if each not in sent]

        await self._workspace.in_history(site, drop)

    async def discard(self, site: Site, known: diffs.Known, asked: Discard) -> list[str]:
        return await self._workspace.change(
            site,
            lambda store, history, landing: discarding.discard(
                _work(store, history, site, known), history, landing, asked
            ),
        )

    async def bring_back(self, site: Site) -> list[str]:
        return await self._workspace.change(site, discarding.bring_back)


def _work(store: Store, history: History, site: Site, known: diffs.Known) -> Work:
    now = checkpoints.take(store)
    steps = history.settled(store, now, known.running)
    whole = diffs.of_session(store, site.worktree, site.env, steps, now, known.snapshot)
    return Work(store, now, steps, whole, notes.read(history))


def _lines_now(top: str, comment: Comment) -> Lines | None:
    place = os.path.join(top, comment.path)
    if comment.lines.new is None or os.path.islink(place):
        return comment.lines
    with suppress(OSError):
        if os.path.isfile(place):
            with open(place, "rb") as file:
                return view.relocated(comment, {}, view.numbered(file.read(LARGEST_TEXT)))
    return None
