"""Refuse what lies outside a subagent's `only` rules."""

from cockpit_core.model.results import Explanation
from cockpit_core.policy.acts import Act
from cockpit_core.policy.allowing import cover
from cockpit_core.policy.paths import Resolve
from cockpit_core.policy.rulebook import rulebook


def beyond(act: Act, only: tuple[str, ...], root: str, resolve: Resolve) -> Explanation | None:
    """None if the rules cover all of the call, or none of them is of its kind."""
    kind = act.kind or ("shell" if act.script or act.call.kind == "execute" else "")
    rules = tuple(rule for rule in only if rule.startswith(f"{kind}("))
    if not rules or cover(act, rulebook(rules, root, denying=False), resolve).rules:
        return None
    names = ", ".join(rules)
    return Explanation(
        "deny", "only", f"This subagent is limited to {names}, and this goes beyond."
    )
