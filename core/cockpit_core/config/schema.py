"""Every key that a config file may hold, with the reader of its value."""

from collections.abc import Callable
from typing import Any

from cockpit_core.config import values

Readers = dict[str, Callable[[object], Any]]

# At the top of a file these hold for every subagent.
POLICY: Readers = {
    "approver": values.choice("either", "operator"),
    "allow": values.rules,
    "deny": values.rules,
}

# What a session's work must pass. A subagent's own comes before its project's.
CHECKS: Readers = {
    "check": values.text,
    "check_timeout": values.time_limit,
    "review": values.names,
    "rounds": values.rounds,
}

PROFILE: Readers = {
    "role": values.text,
    "role_file": values.text,
    "goal": values.text,
    "model": values.text,
    "reasoning_effort": values.text,
    "mode": values.text,
    "path": values.text,
    "args": values.arguments,
    "env": values.variables,
    "pin": values.pins,
    "approvals": values.choice("ask", "auto", "read-only", "agent"),
    **POLICY,
    "only": values.rules,
    "tools": values.tools,
    "start_timeout": values.time_limit,
    "stall_timeout": values.seconds,
    "turn_timeout": values.seconds,
    "nested_agents": values.flag,
    "isolate": values.flag,
    "worktree": values.flag,
    "sandbox": values.flag,
    "writable": values.paths,
    "readable": values.paths,
    "network": values.hosts,
    "mcp_servers": values.names,
    "on_caller_exit": values.choice("close", "finish"),
    **CHECKS,
    "max_cost": values.money,
    "max_tokens": values.tokens,
    "fallback": values.text,
}

SUBAGENT: Readers = {
    "adapter": values.word,
    "description": values.text,
    "profile": values.text,
    **PROFILE,
    "imported_from": values.text,
}

PROJECT: Readers = {
    "trust": values.flag,
    "copy": values.inner_paths,
    "setup": values.text,
    **CHECKS,
}

HOST: Readers = {
    "ssh": values.destination,
    "command": values.arguments,
    "path": values.text,
    "projects": values.far_folders,
}

_LOG: Readers = {"max_message_count": values.count, "truncate_message_size": values.count}

SECTIONS: dict[str, Readers] = {
    "elicitation": {"hosts": values.names},
    "idle": {"timeout": values.seconds},
    "keyboard": {"repeat_delay_ms": values.repeat_delay},
    "limits": {
        "sessions": values.count,
        "working": values.count,
        "turn_mib": values.count,
        "daily_cost": values.money,
        "daily_tokens": values.tokens,
    },
    "notify": {
        "bell": values.flag,
        "title": values.flag,
        "desktop": values.flag,
        "command": values.text,
        "url": values.push_url,
        "details": values.flag,
        "hold_back": values.seconds,
    },
    "snapshot": _LOG,
    "webui": {"port": values.port, "url": values.page_url, "autostart": values.flag, **_LOG},
}

# Tables whose keys are names that the person chooses.
NAMED = ("subagents", "profiles", "projects", "hosts", "keys")
