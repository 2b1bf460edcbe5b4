"""`cockpit demo`: the cockpit on a scripted team, in a throwaway home and repository."""

import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import click

from cockpit_cli import usage
from cockpit_cli.printing import note
from cockpit_cli.usage import examples
from cockpit_core.client import dial
from cockpit_core.client.home import HOME_VARIABLE
from cockpit_core.model.errors import CockpitError, Code

_NOTICE = "This is a demo: scripted agents, made-up costs, a scratch project."


@usage.command(epilog=examples("cockpit demo"))
@click.pass_context
def demo(ctx: click.Context) -> None:
    """Try the cockpit on a scripted team. It needs no account, and leaves nothing behind."""
    if not (os.isatty(0) and os.isatty(1)):
        raise CockpitError(
            Code.INVALID_STATE, "The demo needs a terminal. Over SSH, use `ssh -t HOST ...`."
        )
    ctx.exit(run_demo())


def run_demo(notice: str = "") -> int:
    """Signals need no handling here: however this process ends, the scene tidies up."""
    # The user's GIT_DIR, say, would point the team at a real repository.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    with _scene() as (home, project), chdir(project):
        from cockpit_tui.launch import run_cockpit

        os.environ[HOME_VARIABLE] = str(home)
        code = run_cockpit(home, notice=notice or _NOTICE)
        for log in home.glob("*crash.log"):  # it is about to go with the home
            note(log.read_text(errors="replace"))
    with suppress(OSError):  # the terminal may be gone
        note("The demo is over and its files are gone. For real agents, run `cockpit setup`.")
    return code


@contextmanager
def _scene() -> Iterator[tuple[Path, Path]]:
    """The home and the project of a scene that plays until this is left."""
    with (
        tempfile.TemporaryDirectory(prefix="cockpit-demo-", ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryFile() as errors,
    ):
        home = Path(folder, "home").resolve()
        scene = subprocess.Popen(
            [sys.executable, "-P", "-m", "cockpit_core.demo.scene", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd="/",
            start_new_session=True,  # a hang-up must not cut its tidying short
        )
        try:
            assert scene.stdout
            importlib.import_module("cockpit_tui.app")  # Textual loads while the engine starts
            if project := scene.stdout.readline().rstrip(b"\n"):
                yield home, Path(os.fsdecode(project))
        finally:
            scene.communicate()
            with suppress(dial.DialError):  # in case the scene itself was killed
                dial.stop(str(home))
        errors.seek(0)
        if complaint := errors.read().decode(errors="replace").strip():
            if project:
                note(complaint)
            else:
                raise CockpitError(Code.INTERNAL_ERROR, complaint)
        elif not project:
            raise CockpitError(
                Code.INTERNAL_ERROR, "The demo could not start. See `cockpit doctor`."
            )
