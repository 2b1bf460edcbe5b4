"""A list of rules, sorted by kind and indexed, so that a verdict need not read them all."""

from functools import cached_property, lru_cache

from cockpit_core.policy.commands import AllowedCommands, DeniedCommands
from cockpit_core.policy.paths import PathRules
from cockpit_core.policy.rules import FetchRule, McpRule, PathRule, ShellRule, parse_rule


class Rulebook:
    def __init__(self, texts: tuple[str, ...], root: str, denying: bool) -> None:
        rules = [parse_rule(text) for text in texts]
        self._shell = [rule for rule in rules if isinstance(rule, ShellRule)]
        self.fetch = [rule for rule in rules if isinstance(rule, FetchRule)]
        self.mcp = [rule for rule in rules if isinstance(rule, McpRule)]
        paths = [rule for rule in rules if isinstance(rule, PathRule)]
        self.paths = {
            kind: PathRules((rule for rule in paths if rule.kind == kind), root, denying=denying)
            for kind in ("edit", "read")
        }

    @cached_property
    def allowed_commands(self) -> AllowedCommands:
        return AllowedCommands(self._shell)

    @cached_property
    def denied_commands(self) -> DeniedCommands:
        return DeniedCommands(self._shell)

    @property
    def first_on_commands(self) -> str:
        """A deny rule that some command could meet, or "" if there is none."""
        paths = self.paths
        return self.denied_commands.first or paths["edit"].first or paths["read"].first or ""


@lru_cache(maxsize=256)
def rulebook(texts: tuple[str, ...], root: str, *, denying: bool) -> Rulebook:
    return Rulebook(texts, root, denying)
