"""Split a shell line into the commands that it runs and the files that it redirects."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from cockpit_core.policy import wrappers
from cockpit_core.policy.routes import Move, Route, Routes
from cockpit_core.policy.words import UNKNOWN, Word, Words, read_word

_BASH = Language(tree_sitter_bash.language())
MAX_BYTES = 200_000
_MAX_DEPTH = 6
_PLAIN_NODES = frozenset({"program", "list", "pipeline", "redirected_statement"})
_OPERATORS = frozenset({"&&", "||", "|", "|&", ";", "&"})
_DOUBTS = {
    "command_substitution": "a substitution",
    "process_substitution": "a substitution",
    "variable_assignment": "a variable assignment",
    "variable_assignments": "a variable assignment",
    "declaration_command": "a variable assignment",
    "heredoc_redirect": "a here-document",
    "herestring_redirect": "a here-string",
}
_INERT = frozenset({"raw_string", "ansi_c_string", "comment"})
_STREAMS = frozenset({"/dev/null", "/dev/stdout", "/dev/stderr"})
_BETWEEN_WORDS = re.compile(rb"(?:\\\n)*[ \t](?:[ \t]|\\\n)*")
_BETWEEN_COMMANDS = re.compile(rb"(?:[ \t\n]|\\\n)*")
_LOST_DASH = re.compile(rb"[ \t]+-[ \t]+")
_PRINTF_ASSIGNS = re.compile(r"^-v|%[^a-zA-Z%]{0,20}[hjlLtz]{0,9}n")
_LINE_END = re.compile(rb"(?<!\\)\n")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_SUBSTITUTION = re.compile(rb"(?<!\\)(?:\\\\)*(?:`|\$\()")
_UNREADABLE = "syntax that is not understood"


@dataclass(frozen=True, slots=True)
class Step:
    words: Words  # a redirect is written as a command: `>` or `<`, and the file
    route: Route = ()
    piped: bool = False  # its input is the output of another command


@dataclass
class Script:
    commands: list[Words] = field(default_factory=list)  # as written: an allow must cover each
    steps: list[Step] = field(default_factory=list)  # also those behind wrappers
    redirects: list[Step] = field(default_factory=list)
    inputs: list[Step] = field(default_factory=list)  # in text that a shell may get as its input
    variables: dict[str, list[Word]] = field(default_factory=dict)  # every value that each is given
    doubt: str = ""  # what keeps any allow rule from covering it
    blind: str = ""  # why it may run commands that are not in `steps`


def split(line: str) -> Script:
    script = Script()
    _Reader(script, line, 0).read()
    script.doubt = script.doubt or script.blind or ("" if script.commands else "no command")
    return script


class _Reader:
    """One pass over one text.

    tree-sitter-bash 0.25 is looser than bash: it takes a carriage return for a space, and joins
    a line that starts with a backslash to the one before. So the text between nodes is checked,
    and words are read from the source.
    """

    def __init__(self, script: Script, text: str, depth: int, route: Route = ()) -> None:
        self.script = script
        self.text = text
        self.source = text.encode(errors="replace")
        self.depth = depth
        self.trailing: dict[int, list[Word]] = {}  # by command node: words after its redirects
        self.routes = Routes(route)
        self.piped: set[int] = set()  # the nodes that come after a `|`
        self.texts: list[tuple[str, Route]] = []  # here-documents, here-strings and what is echoed

    def read(self) -> None:
        if self.depth > _MAX_DEPTH or len(self.source) > MAX_BYTES:
            self._blind("more than can be checked")
            return
        if _CONTROL.search(self.text):
            self._blind("a control character")
        root = Parser(_BASH).parse(self.source).root_node
        if root.has_error:
            self._blind(_UNREADABLE)
        self._check_gap(0, root.start_byte)
        self._check_gap(root.end_byte, len(self.source))
        stack, first_step = [root], len(self.script.steps)
        while stack:
            node = stack.pop()
            self.routes.enter(node)
            if node.type == "pipeline" or node.id in self.piped:
                self.piped.update(child.id for child in node.children[node.id not in self.piped :])
            stack.extend(reversed(self._visit(node)))
        if any(wrappers.runs_its_input(step.words) for step in self.script.steps[first_step:]):
            for text, route in self.texts:
                self._read_input(text, route)

    def _read_input(self, text: str, route: Route) -> None:
        inner = Script(variables=self.script.variables)
        _Reader(inner, text, self.depth + 1, route).read()
        self.script.inputs += [*inner.steps, *inner.redirects, *inner.inputs]

    def _visit(self, node: Node) -> list[Node]:
        """Note what a node does, and return the nodes to look at next."""
        kind, children = node.type, node.children
        if kind == "command":
            return self._command(node)
        if kind == "file_redirect":
            return self._redirect(node)
        if kind == "comment":
            if self.source[node.start_byte - 1 : node.start_byte] not in b" \t\n;&|(":
                self._blind(_UNREADABLE)
            self._check_unparsed(node)
            return []
        if kind == "heredoc_redirect":
            return self._heredoc(node)
        if kind in _PLAIN_NODES:
            if kind == "redirected_statement":
                self._note_trailing(node)
            else:
                self._check_gaps(node)
        elif kind not in _OPERATORS:
            self._doubt(_DOUBTS.get(kind) or f"more than plain commands ({kind.replace('_', ' ')})")
            if kind in ("declaration_command", "unset_command", "test_command"):
                self._run(tuple(self._word(child) for child in children), node)
            self._note_values(node)
            self._check_unparsed(node)
        return children

    def _note_values(self, node: Node) -> None:
        if node.type == "herestring_redirect":
            self.texts.append((self._word(node.children[-1]).text, self.routes.to(node)))
        elif node.type in ("variable_assignment", "for_statement") and node.named_children:
            name = self._source(node.named_children[0]).decode(errors="replace")
            values = self.script.variables.setdefault(name, [])
            for value in node.children_by_field_name("value"):
                values += map(
                    self._word, value.named_children if value.type == "array" else [value]
                )

    def _command(self, node: Node) -> list[Node]:
        words, inside, end = [], [], None
        for child in node.children:
            is_redirect = child.type.endswith("_redirect")
            gap = b" " if end is None else self.source[end : child.start_byte]
            if not _BETWEEN_WORDS.fullmatch(gap) and (gap or not is_redirect):
                self._blind(_UNREADABLE)
            end = child.end_byte
            if is_redirect or child.type in ("variable_assignment", "subshell"):
                inside.append(child)
                continue
            words.append(self._word(child))
            if words[-1].form == "unknown":
                inside += self._expansions(child)
        self._add((*words, *self.trailing.pop(node.id, ())), node)
        return inside

    def _expansions(self, word: Node) -> list[Node]:
        source = self._source(word)
        substitutes = _SUBSTITUTION.search(source) or source[1:2] == b"("
        self._doubt("a substitution" if substitutes else "an expansion")
        return [word]

    def _add(self, words: Words, node: Node) -> None:
        if not words:
            return
        line = wrappers.plain_shell_line(words)
        if line is None:
            if words[0].text == "printf" and any(_PRINTF_ASSIGNS.search(w.text) for w in words):
                self._doubt(_DOUBTS["variable_assignment"])
            self.script.commands.append(words)
            self._run(words, node)
            self._note_effects(words, node)
        else:
            self.script.steps.append(Step(words, self.routes.to(node)))
            _Reader(self.script, line, self.depth + 1, self.routes.to(node)).read()

    def _note_effects(self, words: Words, node: Node) -> None:
        self.routes.note(node, words)
        if words[0].text in ("echo", "printf"):
            text = " ".join(word.text for word in words[1:] if word.text not in ("-e", "-n"))
            self.texts.append((text.replace("\\n", "\n"), self.routes.to(node)))
        elif words[0].text == "read":
            for word in words[1:]:
                self.script.variables.setdefault(word.text, []).append(UNKNOWN)

    def _run(self, words: Words, node: Node) -> None:
        route = self.routes.to(node)
        for inner in wrappers.unwrap(words):
            if not isinstance(inner, Word):
                self.script.steps.append(Step(inner, route, node.id in self.piped))
                route += tuple(Move(folder, "done") for folder in wrappers.folders_entered(inner))
            elif inner.form != "literal":
                self._blind("a script that is only known when it runs")
                if inner.text:  # as in sh -c "rm -r $HOME/x", most of it may still be read
                    self._read_input(inner.text.strip('"'), route)
            else:
                self._doubt("a script inside a command")
                _Reader(self.script, inner.text, self.depth + 1, route).read()

    def _redirect(self, node: Node) -> list[Node]:
        self._check_gaps(node)
        operator = next((child.type for child in node.children if not child.is_named), "")
        number = node.child_by_field_name("descriptor")
        if number and not self._source(number).isdigit():
            self._blind(_UNREADABLE)
        targets = node.children_by_field_name("destination")
        if len(targets) > (0 if operator.endswith("-") else 1):
            self._doubt("words after a redirect")
        if _LINE_END.search(self._source(node)):
            self._blind(_UNREADABLE)
        if operator.endswith("-"):
            return targets
        target = self._word(targets[0]) if targets else UNKNOWN
        is_stream = operator.endswith("&") and re.fullmatch("[0-9]+|-", target.text)
        if not is_stream and target.text not in _STREAMS:
            self._doubt("a redirect to a file" if ">" in operator else "a redirect from a file")
            if not targets or targets[0].type != "process_substitution":
                words = Word(">" if ">" in operator else "<"), target
                self.script.redirects.append(Step(words, self.routes.to(node)))
        return [target for target in targets if self._word(target).form == "unknown"]

    def _note_trailing(self, statement: Node) -> None:
        """The parser takes `push` in `git >log push` for a target, and loses `-` in `sh - <<E`."""
        words: list[Node] = []
        dashes = []
        for before, after in pairwise(statement.children):
            if _LOST_DASH.fullmatch(self.source, before.end_byte, after.start_byte):
                dashes.append(Word("-"))
            else:
                self._check_gap(before.end_byte, after.start_byte)
        for redirect in statement.children_by_field_name("redirect"):
            words += redirect.children_by_field_name("argument")
            for part in (redirect, *redirect.children_by_field_name("redirect")):
                if part.type == "file_redirect":
                    closes = any(child.type in (">&-", "<&-") for child in part.children)
                    words += part.children_by_field_name("destination")[0 if closes else 1 :]
        if not words and not dashes:
            return
        last = statement.child_by_field_name("body")
        while last and last.type in ("list", "pipeline", "negated_command"):
            last = last.children[-1]
        if last and last.type == "command":
            self.trailing[last.id] = [*dashes, *map(self._word, words)]
        else:
            self._blind(_UNREADABLE)

    def _heredoc(self, node: Node) -> list[Node]:
        self._doubt(_DOUBTS[node.type])
        parts = {child.type: child for child in node.children}
        start, body = parts.get("heredoc_start"), parts.get("heredoc_body")
        if body:
            self.texts.append((self._source(body).decode(errors="replace"), self.routes.to(node)))
        if not start or not body or b"\n" in self.source[start.end_byte : body.start_byte].rstrip():
            self._blind(_UNREADABLE)
        elif re.search(rb"""['"\\]""", self._source(start)):
            return [child for child in node.children if child.type != "heredoc_body"]
        return node.children

    def _check_unparsed(self, node: Node) -> None:
        """Notice substitutions that the parser left as text, as it does in here-documents."""
        if node.type == "word" and _LINE_END.search(self._source(node)):
            self._blind(_UNREADABLE)
        elif node.type == "variable_assignment":
            if sum(len(self._source(part)) for part in node.children) < len(self._source(node)):
                self._blind(_UNREADABLE)
        elif node.type == "command_substitution":
            source = self._source(node)
            if source.endswith(b"`") and (b"\\" in source or source.count(b"`") > 2):
                self._blind(_UNREADABLE)
        elif node.is_named and (node.type not in _INERT or _is_in_expansion(node)):
            at = node.start_byte
            for start, end in (*(child.byte_range for child in node.children), (node.end_byte, 0)):
                if _SUBSTITUTION.search(self.source[at:start]):
                    self._blind("a substitution")
                at = end

    def _check_gaps(self, node: Node) -> None:
        at = node.start_byte
        for child in node.children:
            self._check_gap(at, child.start_byte)
            at = child.end_byte
        self._check_gap(at, node.end_byte)

    def _check_gap(self, start: int, end: int) -> None:
        gap = self.source[start:end]
        # A line continuation with no space round it joins two tokens into one.
        if not _BETWEEN_COMMANDS.fullmatch(gap) or (gap and not gap.replace(b"\\\n", b"")):
            self._blind(_UNREADABLE)

    def _source(self, node: Node) -> bytes:
        return self.source[node.start_byte : node.end_byte]

    def _word(self, node: Node) -> Word:
        return read_word(self._source(node).decode(errors="replace"))

    def _doubt(self, what: str) -> None:
        self.script.doubt = self.script.doubt or what

    def _blind(self, what: str) -> None:
        self.script.blind = self.script.blind or what


def _is_in_expansion(node: Node) -> bool:
    """There, bash may take a quote or a `#` for an ordinary character."""
    around = node.parent
    if around and around.type == "concatenation":
        around = around.parent
    return bool(around and re.search("expansion|expression|subscript|c_style", around.type))
