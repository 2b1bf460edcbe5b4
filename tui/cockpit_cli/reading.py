"""Commands that read a session: show, search and export."""

import os
import re
import shutil
import sys
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import click

from cockpit_cli import exports, usage, wording
from cockpit_cli.arguments import session_argument
from cockpit_cli.completion import complete_session
from cockpit_cli.engine_call import connected
from cockpit_cli.following import Follower, item_count, stored_items
from cockpit_cli.listing import short_ids
from cockpit_cli.narrator import Narrator, NarratorOptions
from cockpit_cli.printing import (
    Line,
    Styled,
    cut,
    fields,
    json_option,
    json_text,
    note,
    print_json,
    say,
    say_lines,
    width_of,
)
from cockpit_cli.request_lines import waiting_lines
from cockpit_cli.usage import examples
from cockpit_core.client.connection import Client
from cockpit_core.model import commands
from cockpit_core.model.items import Item
from cockpit_core.model.results import Hit, Status
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import one_line
from cockpit_core.views.figures import plural
from cockpit_core.views.rows import row_of

_HITS = 200
_SUFFIXES = {".md": "markdown", ".json": "json", ".html": "html", ".htm": "html"}


@usage.command(
    epilog=examples(
        "cockpit show rate-limit",
        "cockpit show rate-limit -f -n 20",
        "cockpit show rate-limit --json | jq -r .session.worktree.path",
    )
)
@session_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing until ctrl+c.")
@click.option("-n", "--last", type=click.IntRange(0), metavar="N", help="Only the last N items.")
@click.option("-v", "--verbose", is_flag=True, help="Add thoughts, diffs and commands' output.")
@json_option
def show(session: str, follow: bool, last: int | None, verbose: bool, as_json: bool) -> None:
    """Print a session's details and transcript.

    With --follow and --json, each line is a new or changed item, or text to append to one.
    """

    async def read(client: Client) -> None:
        status = await client.call(commands.GetStatus(session))
        summary = status.summary
        start = 0 if last is None else max(await item_count(client, summary.ref) - last, 0)
        if as_json and follow:
            async for _ in Follower(client, summary, start, _JsonLines()).updates():
                pass
        elif as_json:
            await _print_as_json(status, stored_items(client, summary.ref, start))
        else:
            _print_heading(status)
            narrator = Narrator(NarratorOptions(True, sys.stdout, True, verbose), summary.cwd)
            try:
                await (_follow if follow else _print_stored)(client, status, start, narrator)
            finally:
                narrator.end_line()

    connected(read)


@usage.command(
    epilog=examples("cockpit search 'token bucket'", "cockpit search TODO -s rate-limit")
)
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option(
    "-s",
    "--session",
    metavar="SESSION",
    shell_complete=complete_session,
    help="Search only this one.",
)
@click.option("-n", "--limit", type=click.IntRange(1, 10**6), metavar="N",
              help=f"At most this many. By default {_HITS}, or one a session.")  # fmt: skip
@json_option
def search(words: tuple[str, ...], session: str | None, limit: int | None, as_json: bool) -> None:
    """Find text, in any letter case, in the titles and transcripts of open and closed sessions."""
    text = " ".join(words)
    if not text.strip():
        raise click.UsageError("TEXT is empty.")

    async def read(client: Client) -> tuple[list[Hit], list[SessionSummary]]:
        hits = await client.call(commands.Search(text, session, limit or _HITS))
        return hits, await client.call(commands.Sessions())

    hits, stored = connected(read)
    sessions = {each.key: each for each in stored}
    hits = [hit for hit in hits if hit.session in sessions]
    hits, left_out = hits[:limit], hits[limit:] if limit else []
    if left_out:  # each of them is another session's only hit
        note(f"It is in {plural(len(left_out), 'more session')}; a higher --limit shows them.")
    if as_json:
        print_json([fields(hit) | _whose(sessions[hit.session]) for hit in hits])
        return
    say_lines(_hit_lines(hits, sessions, text))
    if not hits:
        note(f"No title or transcript holds {text!r}.")
    elif any(hit.more for hit in hits) or (session and len(hits) == (limit or _HITS)):
        note("These are the latest in each session; --limit shows more.")


@usage.command(
    epilog=examples(
        "cockpit export rate-limit > rate-limit.md",
        "cockpit export rate-limit -o rate-limit.html",
        "cockpit export rate-limit --format json",
    )
)
@session_argument
@click.option("-f", "--format", "form", type=click.Choice(["markdown", "md", "json", "html"]),
              help="By default that of the file's name, else markdown.")  # fmt: skip
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path, allow_dash=True),
              help="Write to this file instead of stdout.")  # fmt: skip
@json_option
def export(session: str, form: str | None, output: Path | None, as_json: bool) -> None:
    """Write a whole transcript as Markdown, JSON, or one HTML file that loads and runs nothing."""
    if as_json and form not in (None, "json"):
        raise click.UsageError("Give either --json or --format.")
    form = form or ("json" if as_json else _SUFFIXES.get(output.suffix.lower() if output else ""))

    async def read(client: Client) -> tuple[Status, list[Item]]:
        status = await client.call(commands.GetStatus(session))
        return status, [item async for item in stored_items(client, status.summary.ref)]

    write = {"json": exports.as_json, "html": exports.as_html}.get(form or "", exports.as_markdown)
    document = write(*connected(read)).encode(errors="replace")
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(document)
        sys.stdout.buffer.flush()
    else:
        output.write_bytes(document)
        note(f"Wrote {os.path.abspath(output)}.")


class _JsonLines:
    def take(self, item: Item) -> None:
        print_json({"item": item}, compact=True)

    def append(self, position: int, text: str) -> None:
        print_json({"append": {"position": position, "text": text}}, compact=True)


async def _print_as_json(status: Status, items: AsyncIterator[Item]) -> None:
    """One item at a time, since a transcript may be larger than memory."""
    head, _, tail = json_text(exports.as_data(status, [])).rpartition("[]")
    sys.stdout.write(f"{head}[")
    comma = ""
    async for item in items:
        sys.stdout.write(f"{comma}\n{json_text(item)}".replace("\n", "\n    "))
        comma = ","
    sys.stdout.write(f"\n  ]{tail}\n" if comma else f"]{tail}\n")
    sys.stdout.flush()


def _print_heading(status: Status) -> None:
    say(Styled(one_line(status.summary.name), "bold"))
    facts = exports.facts_of(status).items()
    say_lines([Styled(f"{label:<10}", "dim"), fact] for label, fact in facts)
    say()


async def _print_stored(client: Client, status: Status, start: int, narrator: Narrator) -> None:
    async for item in stored_items(client, status.summary.ref, start):
        narrator.take(item)
        narrator.tell_unfinished()
        narrator.forget()
    narrator.end_line()
    for request in status.requests:
        say_lines([[], *waiting_lines(request, status.summary)])


async def _follow(client: Client, status: Status, start: int, narrator: Narrator) -> None:
    follower = Follower(client, status.summary, start, narrator)
    shown = set()
    async for _ in follower.updates():
        for request in follower.requests.values():
            if (request.id, request.revision) not in shown:
                shown.add((request.id, request.revision))
                narrator.end_line()
                say_lines([[], *waiting_lines(request, follower.summary)])


def _whose(session: SessionSummary) -> dict[str, str]:
    return {"session": session.id, "repository": session.repository, "branch": session.branch}


def _hit_lines(hits: list[Hit], sessions: dict[int, SessionSummary], text: str) -> Iterable[Line]:
    ids = short_ids(list(sessions.values()))
    match = re.compile(f"({re.escape(text)})", re.IGNORECASE)
    for key in dict.fromkeys(hit.session for hit in hits):
        session = sessions[key]
        name = f"  {session.subagent} / {one_line(session.name, 60)}"
        yield [Styled(ids[key], "accent"), name, Styled(f" · {row_of(session).place}", "dim")]
        for hit in (each for each in hits if each.session == key):
            label = f"  {wording.date(hit.at)}  {hit.kind:<8}  "
            excerpt = one_line(hit.excerpt, 400)
            if sys.stdout.isatty():
                excerpt = _around(match, excerpt, shutil.get_terminal_size().columns - len(label))
            pieces = enumerate(match.split(excerpt))
            marked = [Styled(piece, "warning" if index % 2 else "") for index, piece in pieces]
            yield [Styled(label, "dim"), *marked]


def _around(match: re.Pattern[str], excerpt: str, width: int) -> str:
    found = match.search(excerpt)
    if found and width_of(excerpt[: found.end()]) >= width:
        excerpt = "…" + excerpt[max(found.start() - width // 4, 0) :]
    return cut(excerpt, max(width, 20))
