"""Decide a call. The order is deny, only, read-only, allow, session rules, risk, auto, ask."""

import os.path
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cockpit_core.model.calls import ROUTER_SERVER, ToolCall
from cockpit_core.model.results import Explanation
from cockpit_core.model.sandbox import Unhidden
from cockpit_core.model.text import one_line
from cockpit_core.policy.acts import ONLY_A_TITLE, Act
from cockpit_core.policy.allowing import cover
from cockpit_core.policy.denying import Objection, objection
from cockpit_core.policy.grants import Grant, exact_grant
from cockpit_core.policy.limits import beyond
from cockpit_core.policy.paths import Resolve
from cockpit_core.policy.programs import only_reads
from cockpit_core.policy.reach import stays_inside
from cockpit_core.policy.risks import risks_of
from cockpit_core.policy.rulebook import rulebook
from cockpit_core.policy.searches import first_read


@dataclass(frozen=True)
class Policy:
    approvals: Literal["ask", "auto", "read-only", "agent"] = "ask"
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    cautious: tuple[str, ...] = ()  # allow rules for calls that are not risky and stay inside


def judge(
    call: ToolCall,
    cwd: str,
    policy: Policy,
    grants: Sequence[Grant] = (),
    resolve: Resolve = os.path.realpath,
    *,
    worktree: str = "",
    folders: tuple[str, ...] = (),
    unhidden: Sequence[Unhidden] = (),
) -> Explanation:
    """`why` is written for the agent as much as for the operator, and names the rule.

    `worktree` is the checkout that was made for this session, if it has one. `folders` are
    the real paths of those that it was given beside `cwd`.
    """
    act, root = Act.of(call, cwd), resolve(cwd)
    found = None
    if policy.deny:
        found = objection(act, rulebook(policy.deny, root, denying=True), resolve)
    if found and found.certain:
        return Explanation(
            "deny", found.rule, f"The deny rule {found.rule} matches `{found.what}`."
        )
    if not found and (file := first_read(act, unhidden, resolve)):
        what = f"the search would read {one_line(file.path)}, unless a filter leaves that out"
        found = Objection(file.rule, what, False)
    if call.mcp == f"{ROUTER_SERVER}/get_tool_schema" and not act.edits:
        return Explanation("allow", "router", "It only reads the router's own catalog.")
    if outside := beyond(act, policy.only, root, resolve):
        return outside
    read_only = _read_only(act) if policy.approvals == "read-only" else None
    if read_only and read_only.effect == "deny":
        return read_only
    risks = risks_of(act, root, worktree, folders)
    if read_only and not (found or risks or act.extras):
        return read_only
    grants = [grant for grant in grants if grant.by_operator or not risks]
    if found:
        why = f"The deny rule {found.rule} might apply: {found.what}."
        if policy.approvals == "auto":
            return Explanation("deny", found.rule, f"{why} Nobody can be asked; spell it out.")
        # Whoever allowed exactly this call has seen the same doubt.
        return _granted(call, cwd, grants, resolve) or Explanation("ask", found.rule, why, risks)

    covered = cover(act, rulebook(policy.allow, root, denying=False), resolve)
    patterns = tuple(grant.text for grant in grants if grant.is_pattern)
    if (
        policy.cautious
        and not (covered.rules or risks)
        and stays_inside(act, root, resolve, folders)
    ):
        patterns += policy.cautious
    if patterns and not covered.rules:
        covered = cover(act, rulebook(policy.allow + patterns, root, denying=False), resolve)
    if covered.rules:
        names = ", ".join(covered.rules)
        return Explanation("allow", names, f"All of it is covered by {names}.")
    if granted := _granted(call, cwd, grants, resolve):
        return granted
    if risks:
        why = f"It is risky, and no allow rule covers it. {' '.join(risks)}"
        if policy.approvals == "auto":
            return Explanation("deny", "auto", f"{why} Nobody can be asked; do without it.", risks)
        return Explanation("ask", "", f"{why} Only the operator can approve it.", risks)
    if policy.approvals == "auto":
        if call.guessed and (rule := rulebook(policy.deny, root, denying=True).first_on_commands):
            why = f"The deny rule {rule} might apply: {ONLY_A_TITLE}. Nobody can be asked."
            return Explanation("deny", rule, why)
        return Explanation("allow", "auto", 'No deny rule matches, and approvals is "auto".')
    return Explanation("ask", "", covered.gap)


def _granted(
    call: ToolCall, cwd: str, grants: Sequence[Grant], resolve: Resolve
) -> Explanation | None:
    identity = exact_grant(call, cwd, resolve).identity if grants else ()
    for grant in grants:
        if identity and grant.identity == identity:
            return Explanation("allow", grant.text, f"This session allows {grant.text}.")
    return None


def _read_only(act: Act) -> Explanation | None:
    """None for what is neither a read nor a change here, such as a fetch or an MCP tool."""
    if act.edits:
        problem = "this call changes files"
    elif act.kind == "mcp":
        return None
    elif act.call.guessed:
        problem = ONLY_A_TITLE
    elif act.kind == "shell" and act.script:
        others = [words for words in act.script.commands if not only_reads(words)]
        problem = f"the command holds {act.script.doubt}" if act.script.doubt else ""
        if others and not problem:
            shown = one_line(" ".join(word.text for word in others[0]), 120)
            problem = f"`{shown}` is not known to only read"
    elif act.kind == "read":
        problem = ""
    elif act.script or act.paths or act.call.kind == "execute":
        problem = "this call is not known to only read"
    else:
        return None
    if problem:
        return Explanation("deny", "read-only", f"This session is read-only, and {problem}.")
    return Explanation("allow", "read-only", "It only reads.")
