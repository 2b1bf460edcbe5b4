"""Draw one piece of Markdown: paragraphs, headings, lists, quotes and tables."""

from collections.abc import Iterator
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from rich.style import Style

from cockpit_tui.render import glyphs, rows
from cockpit_tui.render.look import Look
from cockpit_tui.render.rows import Row, Span
from cockpit_tui.render.syntax import code_rows

_EMPHASIS = {"strong": rows.BOLD, "em": rows.ITALIC, "s": Style(strike=True)}
_UNDERLINE = Style(underline=True)
_TASKS = {"[ ] ": glyphs.PENDING, "[x] ": glyphs.DONE, "[X] ": glyphs.DONE}
_COLUMN_GAP = 3
_NARROWEST_COLUMN = 6
_DEEPEST = 40
_SOFT_BREAK = "\r"  # which cleaned text never holds
_WORDS_IN_A_FULL_LINE = 8


class _Parser(MarkdownIt):
    """A link is only ever shown as text, so its address stays as it was written."""

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url

    def normalizeLinkText(self, link: str) -> str:  # noqa: N802
        return link


# A definition such as `[1]: url` would vanish, since the piece that uses it is parsed apart.
_PARSER = _Parser("js-default", {"maxNesting": _DEEPEST}).disable("reference")


def prose_rows(text: str, style: Style, look: Look, width: int) -> list[Row]:
    tree = _parse(text)
    if tree is None:
        return rows.paragraph(text, style, width)
    return _Painter(look).children(tree, style, width) or [[]]


@lru_cache(128)
def _parse(text: str) -> Node | None:
    """None for nesting so deep that the parser drops text or the tree overflows the stack."""
    tokens = _PARSER.parse(text)
    inner = [child for token in tokens for child in token.children or ()]
    if any(token.level >= _DEEPEST - 2 for token in tokens + inner):
        return None
    try:
        return Node(tokens)
    except RecursionError:
        return None


class _Painter:
    def __init__(self, look: Look) -> None:
        self.look = look

    def children(self, parent: Node, style: Style, width: int) -> list[Row]:
        return [row for node in parent.children for row in self.block(node, style, max(width, 1))]

    def block(self, node: Node, style: Style, width: int) -> list[Row]:
        look = self.look
        match node.type:
            case "heading":
                color = look.primary if node.tag in ("h1", "h2") and style == look.text else style
                return self.children(node, color + rows.BOLD, width)
            case "inline":
                lines = rows.split_lines(_reflowed(list(self.spans(node, style))))
                return [row for line in lines for row in rows.wrap(line, width)]
            case "list_item":
                return self.item(node, style, width)
            case "blockquote":
                bar = [(f"{glyphs.BAR} ", look.faint)]
                return rows.hang(bar, bar, self.children(node, look.muted, width - 2))
            case "fence" | "code_block":
                return code_rows(node.content.rstrip("\n"), node.info.strip(), look, width)
            case "hr":
                return [[(glyphs.RULE * min(width, 24), look.faint)]]
            case "table":
                return self.table(node, style, width)
            case _:
                return self.children(node, style, width)

    def item(self, node: Node, style: Style, width: int) -> list[Row]:
        marker = f"{node.info}{node.markup} " if node.info else f"{glyphs.BULLET} "
        drawn = self.children(node, style, width - len(marker)) or [[]]
        first = drawn[0]
        if first and (task := _TASKS.get(first[0][0][:4])) and not node.info:
            marker, first[0] = f"{task} ", (first[0][0][4:], first[0][1])
        return rows.hang([(marker, self.look.muted)], [(" " * len(marker), style)], drawn)

    def spans(self, parent: Node, style: Style) -> Iterator[Span]:
        for node in parent.children:
            if node.type in _EMPHASIS:
                yield from self.spans(node, style + _EMPHASIS[node.type])
            elif node.type in ("link", "image"):
                words = list(self.spans(node, style + self.look.primary + _UNDERLINE))
                address = rows.label(str(node.attrs.get("href") or node.attrs.get("src") or ""))
                yield from words
                if address and address.removeprefix("mailto:") != rows.text_of(words):
                    yield f" ({address})", self.look.muted
            elif node.type in ("softbreak", "hardbreak"):
                yield _SOFT_BREAK if node.type == "softbreak" else "\n", style
            elif node.content:  # cleaned again, since an entity can spell a control
                code = node.type == "code_inline"
                yield rows.readable(node.content), style + self.look.secondary if code else style

    def table(self, node: Node, style: Style, width: int) -> list[Row]:
        lines = [line for part in node.children for line in part.children]
        cells = [
            [self.cell(cell, style if index else style + rows.BOLD) for cell in line.children]
            for index, line in enumerate(lines)
        ]
        natural = [max(1, *map(rows.width_of, column)) for column in zip(*cells, strict=True)]
        room = width - _COLUMN_GAP * (len(natural) - 1)
        if sum(min(size, _NARROWEST_COLUMN) for size in natural) > room:
            return self.records(cells, width)
        sizes = _share(natural, room)
        aligns = [str(cell.attrs.get("style", "")) for cell in lines[0].children]
        head, *body = (self.table_line(line, sizes, aligns) for line in cells)
        rule = f"{glyphs.RULE}┼{glyphs.RULE}".join(glyphs.RULE * size for size in sizes)
        ruled: list[Row] = [[(rule, self.look.faint)]]
        between = ruled if any(len(line) > 1 for line in body) else []
        return head + ruled + [row for line in body for row in between + line][len(between) :]

    def cell(self, cell: Node, style: Style) -> Row:
        spans = self.spans(cell.children[0], style)
        return [(text.replace("\n", " "), style) for text, style in spans]

    def table_line(self, cells: list[Row], sizes: list[int], aligns: list[str]) -> list[Row]:
        columns = [rows.wrap(cell, size) for cell, size in zip(cells, sizes, strict=True)]
        drawn: list[Row] = []
        for index in range(max(map(len, columns))):
            row: Row = []
            for column, size, align in zip(columns, sizes, aligns, strict=True):
                part = column[index] if index < len(column) else []
                spare = size - rows.width_of(part)
                left = spare if "right" in align else spare // 2 if "center" in align else 0
                row += [(f" {glyphs.BAR} ", self.look.faint)] if row else []
                row += rows.pad([(" " * left, rows.NO_STYLE), *part], size)
            drawn.append(row)
        return drawn

    def records(self, cells: list[list[Row]], width: int) -> list[Row]:
        """A table that is too wide, as one "heading: value" line for each cell."""
        head, *body = cells
        drawn: list[Row] = []
        for line in body or [[[] for _ in head]]:
            drawn += [[]] if drawn else []
            for name, value in zip(head, line, strict=True):
                drawn += rows.wrap([*name, (": ", self.look.muted), *value], width)
        return drawn


def _reflowed(spans: list[Span]) -> Iterator[Span]:
    """Line breaks are kept, as in any chat, unless a sentence plainly runs on across one."""
    line = ""
    for index, (text, style) in enumerate(spans):
        if text == _SOFT_BREAK:
            runs_on = rows.text_of(spans[index + 1 : index + 2])[:1].islower()
            text = " " if runs_on and len(line.split()) >= _WORDS_IN_A_FULL_LINE else "\n"
            line = ""
        else:
            line = "" if text == "\n" else line + text
        yield text, style


def _share(natural: list[int], room: int) -> list[int]:
    """Narrow columns keep their width, and the wide ones share what is left."""
    sizes = list(natural)
    for done, column in enumerate(sorted(range(len(sizes)), key=natural.__getitem__)):
        sizes[column] = min(natural[column], room // (len(sizes) - done))
        room -= sizes[column]
    return sizes
