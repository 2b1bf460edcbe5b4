"""Everything that is known of one session, as sections of named facts."""

from cockpit_core.model.sessions import ConfigOption, SessionDetail, SessionSummary, Worktree
from cockpit_core.views import figures, sandbox

Facts = list[tuple[str, str]]

ATTENTION = "Attention"
_UNKNOWN = "unknown"
_TIME = "%Y-%m-%d %H:%M"


def sections(summary: SessionSummary, detail: SessionDetail, source: str) -> dict[str, Facts]:
    """Those that have anything to say. `source` names the session that it was forwarded from."""
    found = {
        ATTENTION: _attention(summary, detail),
        "Session": _session(summary, detail, source),
        "Sandbox": sandbox.facts(detail.sandbox),
        "Spend": _spend(summary),
        "Settings": [(option.name, _setting(option, detail)) for option in detail.options],
        "Worktree": _worktree(summary.worktree) if summary.worktree else [],
        "Brief": [("Role", summary.role), ("Goal", detail.goal)],
        "Commands": [("Slash", " ".join(f"/{command.name}" for command in detail.commands))],
    }
    known = {title: [fact for fact in facts if fact[1]] for title, facts in found.items()}
    return {title: facts for title, facts in known.items() if facts}


def _attention(summary: SessionSummary, detail: SessionDetail) -> Facts:
    facts: Facts = [(summary.error.code, summary.error.message)] if summary.error else []
    facts += [("Warning", warning) for warning in detail.warnings]
    shared = (figures.short_path(path, summary.cwd) for path in summary.conflicts)
    return [*facts, ("Overlaps", "\n".join(shared))]


def _session(summary: SessionSummary, detail: SessionDetail, source: str) -> Facts:
    closed = f" ({summary.closed_reason})" if summary.closed_reason else ""
    alone = summary.approver == "operator"
    return [
        ("Name", summary.name),
        ("Id", summary.id),
        ("State", summary.state.lower() + closed),
        ("Subagent", summary.subagent),
        ("Agent", f"{detail.agent} ({summary.adapter})" if detail.agent else summary.adapter),
        ("Host", summary.host + (", out of date" if summary.stale else "")),
        ("Directory", summary.cwd),
        ("Also works in", "\n".join(summary.folders)),
        ("Project", "" if summary.worktree else summary.repository),
        ("Branch", "" if summary.worktree else summary.branch),
        ("Owner", (summary.owner or "nobody") + (", held" if summary.held else "")),
        ("Approver", "only the operator" if alone else "the operator or the caller"),
        ("Guard", summary.guard),
        ("During a turn", f"what you write {'steers it' if detail.steers else 'is queued'}"),
        ("Forwarded from", source),
        ("Created", figures.clock(summary.created_at, _TIME)),
        ("Last prompt", figures.clock(summary.last_at, _TIME) if summary.last_prompt else ""),
        ("Last active", figures.clock(summary.active_at, _TIME)),
    ]


def _spend(summary: SessionSummary) -> Facts:
    context, usage = _UNKNOWN, summary.usage
    if usage and usage.size > 0:
        used, size = figures.count(usage.used), figures.count(usage.size)
        context = f"{used} of {size} ({round(100 * usage.used / usage.size)}%)"
    return [
        ("Context", context),
        ("Tokens", _UNKNOWN if summary.tokens is None else f"{summary.tokens:,}"),
        ("Cost", figures.money(summary.cost) if summary.cost else _UNKNOWN),
    ]


def _worktree(worktree: Worktree) -> Facts:
    return [
        ("Path", worktree.path),
        ("Branch", f"{worktree.branch} → {worktree.base_branch}"),
        ("Repository", worktree.repository),
    ]


def _setting(option: ConfigOption, detail: SessionDetail) -> str:
    value = option.current_value
    names = {choice.value: choice.name for choice in option.options}
    shown = names.get(value, value) if isinstance(value, str) else "on" if value else "off"
    return shown + (" (pinned)" if option.id in detail.pinned else "")
