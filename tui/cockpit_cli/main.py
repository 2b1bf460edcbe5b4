"""The `cockpit` group: a table of subcommands, each imported only when it is used."""

import importlib
import io
import os
import sys
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from cockpit_core import __version__

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class Entry(NamedTuple):
    """A subcommand. Its module, in this package, holds a click command of the same name."""

    name: str
    module: str
    summary: str


SECTIONS = {
    "Start": (
        Entry("demo", "demo", "Try the cockpit on a scripted team, with no account"),
        Entry("setup", "setup", "Find your agents, and connect a main agent"),
        Entry("doctor", "doctor", "Check the installation and say how to fix it"),
        Entry("web", "web", "Serve the web page, and pair a phone with it"),
    ),
    "Give work": (
        Entry("run", "turns", "Give a subagent a task and print its reply"),
        Entry("prompt", "turns", "Write to a session and print its reply"),
        Entry("forward", "turns", "Hand a session's reply or diff to another"),
        Entry("wait", "turns", "Wait for the next reply or request"),
        Entry("queue", "tasks", "Queue a list of tasks, each in its own worktree"),
        Entry("move", "tasks", "Move a waiting task in the queue"),
    ),
    "Decide": (
        Entry("pending", "deciding", "Show the approvals and questions that wait"),
        Entry("approve", "deciding", "Approve a request once"),
        Entry("allow", "deciding", "Approve a request and keep a rule for it"),
        Entry("reject", "deciding", "Reject a request"),
        Entry("answer", "deciding", "Answer a question"),
        Entry("rules", "rules", "List, suggest, check and revoke approval rules"),
        Entry("audit", "audit", "Show who decided what"),
    ),
    "Read": (
        Entry("ls", "listing", "List sessions and what they have spent"),
        Entry("digest", "tasks", "Sum up each task, with what needs you first"),
        Entry("show", "reading", "Print a session's transcript, or follow it"),
        Entry("search", "reading", "Find text in titles and transcripts"),
        Entry("export", "reading", "Write a transcript as Markdown, JSON or HTML"),
    ),
    "Check and land": (
        Entry("diff", "changes", "Print the changes that a session has made"),
        Entry("undo", "changes", "Take back what a turn did to files"),
        Entry("check", "tasks", "Run a session's check and reviews now"),
        Entry("keep", "tasks", "Keep one session of a race, and delete the others"),
        Entry("merge", "landing", "Land the work: merge, squash or open a pull request"),
        Entry("feedback", "landing", "Read a pull request's failing checks and new comments"),
    ),
    "Change a session": (
        Entry("set", "sessions", "Show or change its model, effort, mode, budget and title"),
        Entry("handover", "tasks", "Have another subagent go on with it"),
        Entry("fork", "moving", "Copy its context and files into a new worktree"),
        Entry("resume", "moving", "Continue it in its vendor's own program, and return"),
        Entry("adopt", "moving", "Bring in one that was started outside the cockpit"),
        Entry("bring", "landing", "Copy ignored files, such as .env, into its worktree"),
        Entry("path", "landing", "Print its directory"),
    ),
    "Stop and tidy": (
        Entry("cancel", "sessions", "Cancel a session's turn"),
        Entry("close", "sessions", "Stop a session's agent and keep the transcript"),
        Entry("delete", "sessions", "Delete sessions for good"),
        Entry("prune", "sessions", "Delete old closed sessions"),
    ),
    "Configure": (
        Entry("subagents", "subagents", "List subagents, or import role files"),
        Entry("hosts", "hosts", "List, add and remove other machines"),
        Entry("router", "router", "List and manage the MCP servers behind the router"),
        Entry("engine", "engine", "Inspect, stop or restart the engine"),
        Entry("mcp", "main", "Serve MCP on stdio, for a main agent"),
        Entry("completion", "completion", "Print the shell completion script"),
    ),
}
ENTRIES = {entry.name: entry for section in SECTIONS.values() for entry in section}
# What the cockpit, the page or MCP calls a thing, and the command line that does it.
OTHER_WORDS = {
    **dict.fromkeys(("new", "create", "open", "start"), "run"),
    **dict.fromkeys(("list", "sessions", "status"), "ls"),
    **dict.fromkeys(("write", "send", "revive"), "prompt"),
    **dict.fromkeys(("changes", "review"), "diff"),
    **dict.fromkeys(("log", "output", "history"), "show"),
    "land": "merge",
    "inbox": "pending",
    "stop": "cancel",
    "rename": "set SESSION --title",
    "hold": "set SESSION --hold",
    "spend": "ls --spend",
    "compare": "digest --race",
}
_EPILOG = """\
Examples:
  cockpit demo
  git diff | cockpit run reviewer "review this"
  cockpit run --help

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 needs an answer, 4 timed out."""


class Cockpit(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(ENTRIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = ENTRIES.get(cmd_name)
        if entry is None:
            return None
        exported = vars(importlib.import_module(f"{__package__}.{entry.module}")).values()
        commands = (value for value in exported if isinstance(value, click.Command))
        return next((command for command in commands if command.name == cmd_name), None)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "help" and not ctx.resilient_parsing:
            if len(args) == 1:
                click.echo(ctx.get_help())
                ctx.exit()
            args = [*args[1:], "--help"]
        if args[0] not in ENTRIES and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            near = difflib.get_close_matches(args[0], [*ENTRIES, *OTHER_WORDS], n=1)
            hint = f" Did you mean {OTHER_WORDS.get(near[0], near[0])!r}?" if near else ""
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, ENTRIES))
        for title, entries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(entry.name.ljust(width), entry.summary) for entry in entries])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\n{self.epilog}\n")

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        matching = [entry for entry in ENTRIES.values() if entry.name.startswith(incomplete)]
        names = [CompletionItem(entry.name, help=entry.summary) for entry in matching]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        _prepare_streams()
        wants_json = "--json" in takewhile(lambda word: word != "--", ctx.args)
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if wants_json:  # wrong usage may be found before that option is read
                from cockpit_cli.failures import print_as_json

                print_as_json(error)
            raise
        except (click.Abort, click.exceptions.Exit):
            raise
        except (Exception, KeyboardInterrupt) as error:
            from cockpit_cli.failures import report

            ctx.exit(report(error, ctx))


@click.group(
    cls=Cockpit,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=_EPILOG,
)
@click.version_option(__version__, "-V", "--version", message="%(prog)s %(version)s")
@click.option("--demo-if-no-agent", is_flag=True, hidden=True)
@click.pass_context
def cockpit(ctx: click.Context, demo_if_no_agent: bool) -> None:
    """Supervise coding agents. With no command, open the cockpit."""
    if ctx.invoked_subcommand:
        return
    if not (os.isatty(0) and os.isatty(1)):
        from cockpit_core.model.errors import CockpitError, Code

        raise CockpitError(
            Code.INVALID_STATE,
            "The cockpit needs a terminal. Over SSH, use `ssh -t HOST cockpit`. "
            "For scripts, see `cockpit --help`.",
        )
    if demo_if_no_agent and not _some_agent_is_installed():
        from cockpit_cli.demo import run_demo

        notice = "No coding agent is installed, so this is the demo. See `cockpit doctor`."
        ctx.exit(run_demo(notice=notice))
    from cockpit_tui.launch import run_cockpit

    ctx.exit(run_cockpit())


@click.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def mcp(arguments: tuple[str, ...]) -> None:
    """Serve MCP on stdio. The relay reads its own arguments."""
    from cockpit_core.client.relay import main as relay

    relay()


def _prepare_streams() -> None:
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:  # closed, as by `>&-`; the engine's socket must not take its number
            setattr(sys, name, open(os.devnull, "w" if descriptor else "r"))  # noqa: SIM115
        elif descriptor and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a locale may lack an agent's letters


def _some_agent_is_installed() -> bool:
    from cockpit_cli.engine_call import call
    from cockpit_core.model.commands import Subagents

    return any(subagent.installed for subagent in call(Subagents()))
