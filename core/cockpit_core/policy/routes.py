"""Follow `cd` through a script, to tell which changes of folder come before each command."""

import math
from typing import Literal, NamedTuple

from tree_sitter import Node

from cockpit_core.policy.words import Word, Words

_MAX_MOVES = 16
_OWN_SHELL = frozenset({"subshell", "command_substitution", "process_substitution"})
_ELSEWHERE = Word("$OLDPWD", "unknown")


class Move(NamedTuple):
    target: Word
    # "done" in `cd x && ...`; "tried" in `cd x; ...`; "maybe" when the `cd` might not have run.
    state: Literal["done", "tried", "maybe"]


Route = tuple[Move, ...]


class _Change(NamedTuple):
    target: Word
    done_until: int  # a position in the text
    always_tried: bool
    undone_at: float  # where its subshell ends


class Routes:
    """The changes of folder in one text, which are noted in the order that they are written."""

    def __init__(self, outer: Route) -> None:
        self._outer = outer
        self._changes: list[_Change] = []
        self._parents: dict[int, Node] = {}  # Node.parent searches from the root each time

    def enter(self, node: Node) -> None:
        self._parents.update((child.id, node) for child in node.children)

    def note(self, command: Node, words: Words) -> None:
        if words[0].text not in ("cd", "pushd", "popd") or len(self._changes) > _MAX_MOVES:
            return
        if len(self._changes) == _MAX_MOVES:
            self._changes.append(_Change(_ELSEWHERE, 0, False, math.inf))
            return
        target = next((word for word in words[1:] if not word.text.startswith("-")), Word("~"))
        if words[0].text == "popd" or words[-1].text == "-":
            # Back to where it has been: from here on, any earlier move may be undone.
            self._changes = [c._replace(done_until=0, always_tried=False) for c in self._changes]
            return
        chain = self._chain(command)
        first, scope = chain.start_byte == command.start_byte, self._parents.get(chain.id)
        tried = first and scope is not None and scope.type in {"program", *_OWN_SHELL}
        while scope and scope.type not in _OWN_SHELL:
            scope = self._parents.get(scope.id)
        undone_at = scope.end_byte if scope else math.inf
        self._changes.append(_Change(target, chain.end_byte, tried, undone_at))

    def to(self, node: Node) -> Route:
        at = node.start_byte
        return self._outer + tuple(
            Move(c.target, "done" if at < c.done_until else "tried" if c.always_tried else "maybe")
            for c in self._changes
            if at < c.undone_at
        )

    def _chain(self, command: Node) -> Node:
        """The `&&` list that goes on only if the command succeeds."""
        chain = command
        while (parent := self._parents.get(chain.id)) and (
            parent.type == "redirected_statement"
            or (parent.type == "list" and parent.children[1].type == "&&")
            # The parser reads `cd x && a 2>&1 | b` as a pipeline that starts with a list.
            or (parent.type == "pipeline" and chain.type == "redirected_statement")
        ):
            chain = parent
        return chain
