"""What a session's sandbox confines, in the guard line and in its details."""

from cockpit_core.model.sandbox import Confinement

NONE = "no sandbox"


def guard_words(confinement: Confinement | None, approvals: str) -> str:
    """Empty for a session whose every act is asked about, and so is expected to have none."""
    if confinement is None:
        return NONE if approvals in ("auto", "read-only") else ""
    if confinement.only_hides:
        return "denied files are hidden, nothing else is sandboxed"
    place = "its worktree" if confinement.worktree else "its directory"
    written = [] if confinement.read_only else [place]
    written += ["the added folders"] if written and confinement.folders else []
    written += ["`writable`"] if confinement.writable else []
    parts = [
        f"writes only {' and '.join(written)}" if written else "writes nothing",
        "open network" if confinement.network is None else "listed hosts only",
    ]
    if confinement.servers:
        parts.append(f"routed servers run outside ({', '.join(confinement.servers)})")
    return f"sandboxed, {', '.join(parts)}"


def facts(confinement: Confinement | None) -> list[tuple[str, str]]:
    if confinement is None:
        return []
    paths = [rule for rule in confinement.deny if not rule.startswith("fetch")]
    if confinement.only_hides:
        return [("Hidden", "\n".join(paths)), ("All else", "is not confined")]
    own = [] if confinement.read_only else [confinement.worktree or confinement.directory]
    own += [f"commits on {confinement.branch}"] if own and confinement.branch else []
    own += confinement.folders if own else ()
    hosts = confinement.network
    return [
        ("Writes", "\n".join([*own, *confinement.writable, "a private /tmp, caches and state"])),
        ("Hidden", "logins, keys, sockets, secret variables and the cockpit's home"),
        (
            "Given back",
            "\n".join([*confinement.readable, *map("${}".format, confinement.variables)]),
        ),
        ("Denied", "\n".join(paths)),
        ("Network", "open" if hosts is None else ", ".join([*hosts, "the model's endpoint"])),
        ("Runs outside", ", ".join(confinement.servers)),
    ]
