"""A person's review of a session's diff: gather comments, send them, and discard changes."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from msgspec.structs import replace

from cockpit_core.engine.changes import ChangesListed, site_of
from cockpit_core.engine.commands import files, prompts, terms
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session.session import Session
from cockpit_core.model import review
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.review import Comment, Lines, ReviewSheet, Sent
from cockpit_core.model.text import exact_line, readable
from cockpit_core.views import review as view
from cockpit_core.workspace.reviews import Reviews
from cockpit_core.workspace.workspace import Site


class Review:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._reviews = Reviews(parts.workspace)
        self._sending: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()  # by session
        self.handlers = {
            review.GetReview: self._get,
            review.PutComment: self._put_comment,
            review.SendComments: self._send,
            review.MarkViewed: self._mark_viewed,
            review.MarkLooked: self._mark_looked,
            review.Discard: self._discard,
            review.UndoDiscard: self._undo_discard,
        }

    async def _get(self, peer: Peer, command: review.GetReview) -> ReviewSheet:
        parts = self._parts
        session = parts.registry.find(peer, command.session)
        site = await self._site(peer, session)
        await parts.runners.of(session).finished()
        known = await parts.changes.known(session)
        sheet = await self._reviews.sheet(site, known, command.scope, command.paths)
        listed = ChangesListed(site.top, [file.change for file in sheet.files])
        parts.bus.publish(session, listed)
        marked = zip(sheet.files, listed.files, strict=True)
        return replace(sheet, files=tuple(replace(file, change=now) for file, now in marked))

    async def _put_comment(self, peer: Peer, command: review.PutComment) -> tuple[Comment, ...]:
        site = await self._site(peer, self._parts.registry.find_to_act(peer, command.session))
        putting = self._reviews.put_comment(site, _checked(command.comment))
        return await self._parts.tasks.finish(putting)

    async def _mark_viewed(self, peer: Peer, command: review.MarkViewed) -> None:
        site = await self._site(peer, self._parts.registry.find_to_act(peer, command.session))
        marking = self._reviews.mark_viewed(site, command.version, command.viewed)
        await self._parts.tasks.finish(marking)

    async def _mark_looked(self, peer: Peer, command: review.MarkLooked) -> None:
        site = await self._site(peer, self._parts.registry.find_to_act(peer, command.session))
        await self._parts.tasks.finish(self._reviews.mark_looked(site, command.tree))

    async def _send(self, peer: Peer, command: review.SendComments) -> Sent:
        parts = self._parts
        session = parts.registry.find_to_act(peer, command.session)

        async def send() -> Sent:
            async with self._sending.setdefault(session.key, asyncio.Lock()):
                site = await self._site(peer, session)
                if not (located := await self._reviews.comments(site)):
                    raise CockpitError(Code.INVALID_STATE, "No comment waits to be sent.")
                named = [(_from_its_directory(site, each), now) for each, now in located]
                text = view.prompt(named, command.note.strip())
                result = await prompts.send(parts, peer, session, peer.prompt(text))
                if result.sent is False:
                    message = "The comments were not sent, and are kept. Send them again."
                    raise CockpitError(Code.SESSION_BUSY, message)
                await self._reviews.drop_comments(site, [comment for comment, _ in located])
            return Sent(len(located), bool(result.queued))

        return await parts.tasks.finish(send())

    async def _discard(self, peer: Peer, command: review.Discard) -> None:
        session = self._parts.registry.find_to_act(peer, command.session)
        what = view.place(command.paths[-1] if command.paths else "", command.lines or Lines())

        async def discard(site: Site) -> tuple[list[str], str]:
            known = await self._parts.changes.known(session)
            paths = await self._reviews.discard(site, known, command)
            return paths, f"discarded the changes to {what}"

        await self._rewrite(peer, session, "discard", discard)

    async def _undo_discard(self, peer: Peer, command: review.UndoDiscard) -> tuple[str, ...]:
        session = self._parts.registry.find_to_act(peer, command.session)

        async def bring_back(site: Site) -> tuple[list[str], str]:
            paths = await self._reviews.bring_back(site)
            return paths, f"brought back discarded changes to {exact_line(readable(paths[-1]))}"

        return await self._rewrite(peer, session, "bring it back", bring_back)

    async def _rewrite(
        self,
        peer: Peer,
        session: Session,
        verb: str,
        work: Callable[[Site], Awaitable[tuple[list[str], str]]],
    ) -> tuple[str, ...]:
        """Change files between two turns. `work` gives their paths, and what it did in words."""
        parts, runner = self._parts, self._parts.runners.of(session)
        terms.check_at_rest(session, verb)

        async def rewrite() -> tuple[str, ...]:
            async with runner.lease:
                site = await self._site(peer, session)
                async with parts.changes.undisturbed(session, site.top):
                    written, did = await work(site)
                paths = tuple(map(readable, written))
                parts.changes.note_written(session, site.top, paths)
                with runner.change():  # before a prompt that waits for the lease is sent
                    session.turns.tell_agent(
                        f"[The user has {did}. Read that file again before you rely on it.]"
                    )
            await files.announce(parts, peer, session, "discard", did[0].upper() + did[1:])
            return paths

        return await parts.tasks.finish(rewrite())

    async def _site(self, peer: Peer, session: Session) -> Site:
        files.check_not_cleared(session)
        await self._parts.runners.of(session).restore_worktree(peer.env)
        return site_of(session, peer.env)


def _checked(comment: Comment) -> Comment:
    path, text = comment.path, comment.text.strip()
    if len(text) > review.COMMENT_CHARACTERS:
        raise CockpitError(
            Code.LIMIT_EXCEEDED,
            f"The comment has {len(text):,} characters, and the limit is "
            f"{review.COMMENT_CHARACTERS:,}. Shorten it, or write it as a prompt.",
        )
    if len(path) > 4096 or "\0" in path or not {"", ".", ".."}.isdisjoint(path.split("/")):
        message = f"{path[:200]!r} is not a path from the top of the session's checkout."
        raise CockpitError(Code.INVALID_OPTION, message)
    if any(span and not 0 < span[0] <= span[1] for span in (comment.lines.old, comment.lines.new)):
        raise CockpitError(Code.INVALID_OPTION, "Lines count from 1, and the first comes first.")
    quote = (line[:1] + view.quotable(line[1:]) for line in comment.quote[: review.QUOTED_LINES])
    return replace(comment, id=comment.id[:64], text=text, quote=tuple(quote))


def _from_its_directory(site: Site, comment: Comment) -> Comment:
    """An agent that works in a folder of the repository reads paths from there."""
    path = os.path.relpath(os.path.join(site.top, comment.path), os.path.realpath(site.cwd))
    return replace(comment, path=readable(path))
