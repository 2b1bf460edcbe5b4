"""Tell whether this host ends a user's processes when they log out."""

import os
import re
import shlex
from pathlib import Path

from cockpit_core.client.home import HOME_VARIABLE, find_home
from cockpit_core.model.results import Check

UNIT = "subagent-cockpit"

# So that a restart of the unit spares the keeper.
_PROPERTIES = ("--property=KillMode=process", "--property=RestartKillSignal=SIGUSR1")
_FOLDERS = ("etc", "run", "usr/local/lib", "usr/lib")  # the strongest first
_SETTING = re.compile(r"^[ \t]*(#?)(Kill\w+)[ \t]*=(.*)$", re.MULTILINE)


def check_logout(user: str, engine_pid: int | None, cockpit: str, root: Path = Path("/")) -> Check:
    service = "systemd" if (root / "run/systemd/system").is_dir() else "elogind"
    settings = _logind_settings(root, service)
    cgroup = _read(root / f"proc/{engine_pid}/cgroup")
    # A user's services outlive their sessions only if the user "lingers".
    in_user_service = "/user@" in cgroup
    lingers = (root / "var/lib/systemd/linger" / user).exists()
    if in_user_service and lingers:
        return Check("logout", True, "the engine runs as a service that outlives your logins")
    if in_user_service and cgroup.rstrip().endswith(".service"):
        fault = "The engine runs as a user service, which stops when you log out."
        return Check("logout", False, f"{fault} Run:\n  loginctl enable-linger {user}")
    if "/system.slice/" in cgroup or not _kills(settings, user):
        return Check("logout", True, "this host leaves the engine running when you log out")
    fault = "This host kills your processes at logout, and the agents with them."
    exempt = f"add {user} to KillExcludeUsers in /etc/{service}/logind.conf"
    if service == "elogind":
        return Check("logout", False, f"{fault} Ask its administrator to {exempt}.")
    # A service gets none of this shell's environment.
    home = [f"--setenv={HOME_VARIABLE}={find_home()}"] if os.environ.get(HOME_VARIABLE) else []
    start = ["systemd-run", "--user", f"--unit={UNIT}", *_PROPERTIES, *home]
    commands = [
        *([] if lingers else [f"loginctl enable-linger {user}"]),
        "cockpit engine stop",
        f"{shlex.join(start)} {cockpit} engine run",
    ]
    fix = "Run the engine as a service:\n" + "".join(f"  {line}\n" for line in commands)
    fix += "That lasts until a reboot; docs/ssh.md has a unit that lasts for good.\n"
    return Check("logout", False, f"{fault}\n{fix}Or ask its administrator to {exempt}.")


def _kills(settings: dict[str, str], user: str) -> bool:
    """As logind.conf(5) has it: the exclusions, then the list, then the switch."""
    only = settings.get("KillOnlyUsers", "").split()
    if user in settings.get("KillExcludeUsers", "root").split():
        return False
    if only:
        return user in only
    return settings.get("KillUserProcesses", "").lower() in ("yes", "true", "on", "1")


def _logind_settings(root: Path, service: str) -> dict[str, str]:
    folders = [root / folder / service for folder in _FOLDERS]
    main = [path for folder in folders if (path := folder / "logind.conf").is_file()]
    drop_ins = {
        path.name: path
        for folder in reversed(folders)
        for path in folder.glob("logind.conf.d/*.conf")
    }
    # Each distribution builds in its own default, and shows it as a comment in the main file.
    shown = (_SETTING.findall(_read(path)) for path in reversed(main))
    settings = {
        key: value.strip()
        for lines in shown
        for comment, key, value in lines
        if comment and key == "KillUserProcesses"
    }
    for path in (*main[:1], *(drop_ins[name] for name in sorted(drop_ins))):
        for comment, key, value in _SETTING.findall(_read(path)):
            if not comment:
                adds = key != "KillUserProcesses" and value.strip()
                settings[key] = f"{settings.get(key, '') if adds else ''} {value}".strip()
    return settings


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
