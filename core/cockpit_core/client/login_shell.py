"""Give a command that ssh has run the variables that a login would have given it.

`ssh box cockpit` reads no profile, so its PATH lacks most agents, and the Node that they need.
"""

import json
import os
import sys

from cockpit_core.client import process_table
from cockpit_core.client.home import AGENT_VARIABLE

_PATIENCE = 10.0  # seconds for each try
_MARK = "THE-LOGIN-VARIABLES"
_REPORT = f"import json, os; print('{_MARK}', json.dumps(dict(os.environ)))"
# These describe the shell that we asked, or its terminal.
_ITS_OWN = ("_", "COLUMNS", "GPG_TTY", "LINES", "OLDPWD", "PS1", "PWD", "SHLVL", "TERM")


def adopt_variables(*, is_link: bool = False) -> None:
    """What the command was given stays as it is, but for PATH, which gains the login's folders."""
    if not (os.environ.get("SHELL") if is_link else _was_run_by_ssh()):
        return
    # Version managers often set themselves up only in an interactive shell. One whose start-up
    # file hands over to tmux or another shell never runs our command, so the plain way is next.
    login = _ask("-i") or _ask("-l")
    if not login:
        shell = os.environ["SHELL"]
        print(f"{shell} did not start as a login shell, so PATH may lack agents.", file=sys.stderr)
        return
    theirs = login.get("PATH", "").split(os.pathsep)
    ours = [folder for folder in os.get_exec_path() if folder not in theirs]
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys(filter(None, ours + theirs)))
    for name in login.keys() - os.environ.keys() - {*_ITS_OWN}:
        os.environ[name] = login[name]


def _was_run_by_ssh() -> bool:
    """sshd gives a command a session, led by `SHELL -c COMMAND` or by what that shell became."""
    env = os.environ
    if not (env.get("SSH_CONNECTION") and env.get("SHELL")) or env.get(AGENT_VARIABLE):
        return False
    if env.get("SHLVL", "0") not in ("0", "1"):
        return False
    leader = os.getsid(0)
    return leader == os.getpid() or " -c " in process_table.command_line(leader)


def _ask(option: str) -> dict[str, str]:
    import shlex
    import signal
    import subprocess
    import tempfile
    from contextlib import suppress

    shell = os.environ["SHELL"]
    # Without SSH_CONNECTION, a profile that runs `cockpit` does not come back here.
    env = {name: value for name, value in os.environ.items() if name != "SSH_CONNECTION"}
    command = shlex.join([sys.executable, "-I", "-S", "-c", _REPORT])
    # A file with no name: a pipe would stay open for as long as anything that the profile starts.
    with suppress(OSError, TypeError, ValueError), tempfile.TemporaryFile() as printed:
        with subprocess.Popen(
            [f"-{os.path.basename(shell)}", option, "-c", command],  # the dash makes it a login
            executable=shell,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as asked:
            try:
                asked.wait(_PATIENCE)
            except subprocess.TimeoutExpired:
                pass
            finally:
                if asked.returncode is None:
                    os.killpg(asked.pid, signal.SIGKILL)
        printed.seek(0)
        report = printed.read().rpartition(_MARK.encode())[2]
        return dict(json.loads(report.partition(b"\n")[0]))
    return {}
