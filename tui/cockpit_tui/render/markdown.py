"""Markdown as blocks that keep their identity while more text streams in."""

from collections.abc import Callable
from functools import partial

from rich.style import Style

from cockpit_tui.render import rows, syntax
from cockpit_tui.render.blocks import Block, Copy, Tone, prose
from cockpit_tui.render.look import Look
from cockpit_tui.render.pieces import Fence, Piece, next_piece
from cockpit_tui.render.rows import Row

# Beyond this many, cutting would stall the screen, and the rest is shown as plain text.
_MOST_PIECES = 60_000
_MOST_JOINED = 200  # the cursor walks back to the start of a list at each frame


class _Source:
    """All that a block holds of its message, since a cached one would keep every other alive."""

    def __init__(self, what: str) -> None:
        self.what, self.text = what, ""

    def whole(self) -> Copy:
        return Copy(self.what, self.text)

    def code(self, fence: Fence) -> Copy:
        text, parts = self.text[fence.start :], []
        piece = next_piece(text, None)
        while piece:
            parts.append(piece.text + ("" if piece.mid_line else "\n"))
            piece = next_piece(text, piece) if piece.cut_short else None
        return Copy("code block", "".join(parts).removesuffix("\n"))


class Markdown:
    def __init__(self, what: str = "message", tone: Tone = lambda look: look.text) -> None:
        self._source = _Source(what)
        self._tone = tone
        self._final: list[Piece] = []
        self._open: list[Piece] = []
        self._blocks: list[Block] = []

    def blocks(self, text: str) -> list[Block]:
        """The blocks of `text`. When it extends the last one, only its open end is cut again."""
        if not text.startswith(self._source.text):
            self._final, self._blocks = [], []
        self._source.text, self._open = text, []
        piece = self._final[-1] if self._final else None
        while len(self._final) < _MOST_PIECES and (piece := next_piece(text, piece)):
            if piece.final and not self._open:
                self._final.append(piece)
                self._blocks.append(self._block(piece))
            else:
                self._open.append(piece)
        if len(self._final) == _MOST_PIECES:
            return self._blocks + prose(text[self._final[-1].end :], self._tone, self._source.what)
        return self._blocks + [self._block(piece) for piece in self._open]

    def _block(self, piece: Piece) -> Block:
        copy: Callable[[], Copy] = self._source.whole
        if piece.fence:
            copy = partial(self._source.code, piece.fence)
        draw = partial(_draw, piece, self._tone)
        joined = not piece.gap and (len(self._blocks) + 1) % _MOST_JOINED != 0
        return Block(draw, piece.text, copy, gap=piece.gap, joined=joined)


def _draw(piece: Piece, tone: Tone, look: Look, width: int) -> list[Row]:
    indent = min(piece.indent, width // 3)
    text = rows.readable(piece.text)
    if piece.fence:
        drawn = syntax.code_rows(text, piece.fence.language, look, width - indent)
    else:
        from cockpit_tui.render.markdown_prose import prose_rows  # the parser takes 40 ms to load

        drawn = prose_rows(text, tone(look), look, width - indent)
    margin = [(" " * indent, Style())]
    return rows.hang(margin, margin, drawn) if indent else drawn
