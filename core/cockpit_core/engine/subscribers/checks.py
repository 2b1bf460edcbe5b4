"""After a turn, run the session's check and then its reviewers, and send back what failed."""

import asyncio
import logging
from contextlib import suppress

from msgspec.structs import replace

from cockpit_core.engine import clock
from cockpit_core.engine.changes import WholeDiffRead, site_of
from cockpit_core.engine.commands import files, reviewers, terms
from cockpit_core.engine.jobs import DID_NOT_START, Job, JobResult
from cockpit_core.engine.parts import Parts
from cockpit_core.engine.peers import Peer
from cockpit_core.engine.session import events, messages
from cockpit_core.engine.session.session import Session
from cockpit_core.engine.set_up import with_port
from cockpit_core.model import commands
from cockpit_core.model.checks import CheckResult, Verdicts
from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.tasks import Due
from cockpit_core.model.text import one_line
from cockpit_core.views import checks, rounds

logger = logging.getLogger(__name__)

_OUTPUT_CHARACTERS = 6000  # of a failure, for the agent and in results
_NOT_STARTED = (126, 127)  # the shell's codes for a command that it cannot find or run
_RESTLESS = "changes files each time it runs. Have git ignore what it writes"
_MEND_IT = "Correct the check or install what it needs, and then run `cockpit check`"


class Checks:
    """It works while a session's record says `checking`, so the next engine goes on with it."""

    def __init__(self, parts: Parts) -> None:
        self.handlers = {commands.RunCheck: self._run_now}
        self._parts = parts
        self._running: dict[int, asyncio.Task[None]] = {}  # by session
        parts.bus.subscribe(events.TurnStarted, self._on_turn_started)
        parts.bus.subscribe(events.Changed, self._on_changed)
        parts.bus.subscribe(WholeDiffRead, self._on_diff)

    async def _run_now(self, peer: Peer, command: commands.RunCheck) -> Verdicts:
        parts = self._parts
        session = parts.registry.find_to_act(peer, command.session)
        record, gate = session.record, parts.runners.change(session)
        if not record.checking:
            terms.check_at_rest(session, "check it")
            files.check_not_cleared(session)
            parts.projects.expect(gate)
            if not record.verdicts:
                message = "Set `check` on its project or subagent, or name one with --check."
                raise CockpitError(
                    Code.INVALID_STATE, f"Session {session.id} has no check. {message}"
                )
            parts.environments.keep(session, peer)
            with gate:
                session.rounds.check_again()
        await parts.waits.until(lambda: not record.checking)
        return session.rounds.standing

    def _on_turn_started(self, session: Session, _: events.TurnStarted) -> None:
        gate, record, turn = self._parts.runners.change(session), session.record, session.turn
        self._parts.projects.expect(gate)
        asks = turn and turn.origin != "agent" and session.phase == "open"
        if asks and record.terms.check and not record.check_leave:
            with gate:
                messages.ask_about_check(session, record.terms.check)

    def _on_diff(self, session: Session, event: WholeDiffRead) -> None:
        record = session.record
        if record.verdicts and not session.is_busy and record.tree != event.diff.tree:
            with self._parts.runners.change(session):
                session.rounds.saw(event.diff.tree)

    def _on_changed(self, session: Session, _: events.Changed) -> None:
        parts = self._parts
        if not session.record.checking or session.removed:
            if running := self._running.pop(session.key, None):
                running.cancel()
            return
        is_due = session.key not in self._running and not parts.runners.stopping
        if is_due and (client := parts.environments.of(session)):
            self._running[session.key] = parts.tasks.keep_running(self._judge(session, client))

    async def _judge(self, session: Session, client: Peer) -> None:
        parts, record = self._parts, session.record
        runner, before, problem = parts.runners.of(session), record.verdicts, ""
        try:
            await runner.finished()
            await parts.launches.swept()
            async with runner.lease:
                await runner.restore_worktree(client.env)
                if await self._has_only_answered(session, client):
                    with runner.change():
                        session.rounds.expect("", (), record.rounds)
                else:
                    await self._check_and_review(session, client)
        except CockpitError as error:
            problem = error.message
        except Exception as error:
            logger.exception("The check of %s failed", session.id)
            problem = f"{error!r}. `cockpit engine log` has the details."
        finally:
            for reviewer in reviewers.at_work(parts, session):  # an earlier engine's
                parts.runners.of(reviewer).close("closed")
        del self._running[session.key]
        found = session.rounds.standing
        # A new prompt that changed nothing, such as a question, does not begin the rounds again.
        is_news = record.round > 1 or record.verdicts != before
        feedback = rounds.for_agent(found, record.round + 1, record.rounds)
        with runner.change():
            if feedback and record.held and is_news and record.round < record.rounds:
                by = "check" if found.check and found.check.status == "failed" else "review"
                session.go_on(Due(text=feedback, by=by))
                return
            if problem:
                session.notice("error", "The work could not be checked", description=problem)
            elif obstacle := checks.obstacle(found):
                session.notice("error", obstacle)
            session.endings.end_rounds()

    async def _has_only_answered(self, session: Session, client: Peer) -> bool:
        """A question in the user's checkout must not set the agent to mending the user's own work.

        A check that was named for the session or its subagent may be the very task, so it runs.
        """
        parts, record, last = self._parts, session.record, session.record.last_turn
        is_first = bool(record.held) and record.round == 1
        if record.worktree or not (is_first and last and last.changed_files == ()):
            return False
        if parts.projects.has_own_terms(record):
            return False
        diff = await parts.changes.diff(session, client.env, None)
        return not (diff.files or diff.gaps)

    async def _check_and_review(self, session: Session, client: Peer) -> None:
        gate = self._parts.runners.change(session)
        began = clock.now()
        # An earlier engine has looked already if its check or its reviewers are still at work.
        goes_on = self._parts.jobs.is_inherited(session) or reviewers.at_work(self._parts, session)
        if not (goes_on or await self._look(session, client)):
            with gate:
                session.rounds.forget(reviews=True)
        check = session.rounds.standing.check
        if check and (check.status == "stale" or check.problem):
            check = await self._check(session, client, check.command)
            with gate:
                session.rounds.checked(check)
        if check is None or check.status == "passed":
            standing = session.rounds.standing.reviews
            due = [each for each in standing if each.status == "stale" or each.problem]
            if due:
                with gate:
                    session.rounds.set_checking("review")
                await reviewers.ask_all(self._parts, client, session, [e.subagent for e in due])
                await self._look(session, client)
        with gate:
            session.turns.worked(clock.now() - began)

    async def _check(self, session: Session, client: Peer, command: str) -> CheckResult:
        """A check that passes and changes files, as a formatter does, runs once more on those."""
        parts, record = self._parts, session.record
        terms.judge_check(parts, session)
        place, seconds = parts.projects.check_place(record), parts.projects.check_seconds(record)
        job = Job("check", command, place, seconds, with_port(client.env, record))
        for _ in range(2):
            tree, done = record.tree, await parts.sandboxes.run(parts.runners.change(session), job)
            after = await self._look(session, client)
            result = CheckResult(
                status="passed", command=command, tree=after, ending=done.ending, item=done.item_id
            )
            if done.outcome != "passed":
                hint = (
                    ", so it was not found or cannot be run"
                    if done.exit_code in _NOT_STARTED
                    else ""
                )
                output = done.output[-_OUTPUT_CHARACTERS:]
                result = replace(result, status="failed", ending=done.ending + hint, output=output)
                return replace(result, problem=await self._problem(session, client, command, done))
            if after == tree:
                return result
        return replace(result, status="stale", problem=_RESTLESS)

    async def _problem(self, session: Session, client: Peer, command: str, done: JobResult) -> str:
        """Why a check could not be run. "" if it ran, or if the agent broke what it runs."""
        if done.ending.startswith(DID_NOT_START):
            return one_line(done.ending, 400).rstrip(".")
        if done.exit_code not in _NOT_STARTED:
            return ""
        complaint = rounds.complaint_in(done.output[-_OUTPUT_CHARACTERS:])
        with suppress(CockpitError):  # outside git, nobody knows what the agent has changed
            diff = await self._parts.changes.diff(session, client.env, None)
            files = (*diff.files, *diff.unattributed)
            paths = [path for each in files for path in (each.path, each.old_path)]
            if rounds.is_about(paths, command, complaint):
                return ""
        return f"could not be run ({one_line(complaint, 300) or done.ending}). {_MEND_IT}"

    async def _look(self, session: Session, client: Peer) -> str:
        """The tree is "" outside git, where no result is ever taken to hold for a later turn."""
        tree = ""
        with suppress(CockpitError):
            tree = await self._parts.workspace.tree_id(site_of(session, client.env))
        with self._parts.runners.change(session):
            session.rounds.saw(tree)
        return tree
