"""Untrusted Markdown, code and diffs as HTML in which nothing runs and nothing is fetched."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice, pairwise
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from cockpit_core.model.text import plain, visible
from cockpit_core.views import comparison
from cockpit_core.views.comparison import Comparison, Ranges, Side
from cockpit_core.views.syntax import language_of, lex

_WINDOW = 2000  # characters of Markdown that are parsed, and remembered, together
_LONGEST_BLOCK = 64_000  # beyond either of these, parsing takes too long
_MOST_BRACKETS = 5000
_DEEPEST = 40  # at 100 levels the parser drops the text without a word
_LONGEST_COLOURED = 60_000
_MOST_NUMBERED = 20_000  # lines
_MOST_COMPARED = 2000  # lines of a hunk, beyond which changed words are not marked
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)

Runs = list[tuple[str, str]]  # pieces of one line, each with its class


def prose(text: str, *, links: bool = True) -> Markup:
    """A reply that grows is parsed again only from its last few blocks on."""
    drawn: list[Markup] = []
    text, start, size = plain(text), 0, _WINDOW
    while start < len(text):
        if size > _LONGEST_BLOCK:
            return Markup().join([*drawn, code(text[start:])])
        stop = text.find("\n", start + size) + 1 or len(text)
        window = text[start:stop]
        if len(window) > 2 * _LONGEST_BLOCK or window.count("[") > _MOST_BRACKETS:
            return Markup().join([*drawn, code(text[start:])])
        html, used = _blocks(window, stop == len(text), links)
        drawn.append(html)
        start, size = start + used, _WINDOW if used else size * 2
    return Markup().join(drawn)


def start_of_end(text: str, least: int) -> int:
    """Where a long reply is shown from: between two blocks, and in steps so that it stays put."""
    if (rough := (len(text) - least) // least * least) <= least:
        return 0
    for gap in re.finditer("\n\n", text[rough : rough + least // 2]):
        if len(_FENCE.findall(text, 0, rough + gap.start())) % 2 == 0:
            return rough + gap.end()
    return rough


def code(text: str, language: str = "", *, numbered: bool = False) -> Markup:
    """Holds exactly the characters of `text`."""
    if not numbered or text.count("\n") > _MOST_NUMBERED:
        return Markup("<pre><code>{}</code></pre>").format(_painted(_runs(text, language)))
    lines = (Markup("<span>{}\n</span>").format(_painted(runs)) for runs in _lines(text, language))
    return Markup('<pre class="numbered"><code>{}</code></pre>').format(Markup().join(lines))


def diff(found: Comparison, path: str, most: int | None = None) -> Markup:
    rows: list[Markup] = []
    language = language_of(path)
    if found.added + found.removed > _MOST_NUMBERED:
        language = ""
    for hunk in found.hunks:
        if rows:
            rows.append(Markup('<span class="skip" aria-hidden="true">⋯</span>'))
        rows += islice(_hunk_rows(hunk, language, found.numbered), most)
        if most and len(rows) >= most:
            break
    return Markup('<pre class="diff"><code>{}</code></pre>').format(Markup().join(rows))


def marked(text: str, wanted: str) -> Markup:
    pieces = re.split(f"({re.escape(wanted)})", plain(text), flags=re.IGNORECASE)
    return Markup().join(
        Markup("<mark>{}</mark>").format(piece) if index % 2 else piece
        for index, piece in enumerate(pieces)
    )


def with_code(sentence: str) -> Markup:
    """Our own messages put commands between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(plain(sentence)))))


def is_web_address(url: str) -> bool:
    return bool(re.match(r"https?://[^/\s]", url, re.IGNORECASE))


@lru_cache(512)
def _blocks(source: str, is_last: bool, links: bool) -> tuple[Markup, int]:
    """The blocks that no later text can change, and how much of the source they take."""
    parser = _parser(links)
    tokens, used = parser.parse(source), len(source)
    if any(token.level >= _DEEPEST for token in tokens):
        return code(source), used
    if not is_last:
        openings = [n for n, token in enumerate(tokens) if token.level == 0 and token.map]
        if len(openings) < 2 or (lines := tokens[openings[-1]].map) is None:
            return Markup(), 0
        tokens = tokens[: openings[-1]]
        used = sum(len(line) + 1 for line in source.split("\n")[: lines[0]])
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # beneath the page's own headings
            token.attrs = {"class": token.tag, "aria-level": "3"} if token.nesting > 0 else {}
            token.tag = "h3"
        elif alignment := token.attrs.pop("style", ""):  # the page's policy forbids inline styles
            token.attrs["class"] = str(alignment).removeprefix("text-align:")
    html = parser.renderer.render(tokens, parser.options, {})
    return Markup(plain(html)), used  # an entity may have become a control character


@cache
def _parser(links: bool) -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "linkify": links})
    parser.disable(["image", "reference", *([] if links else ["link", "autolink", "entity"])])
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    if parser.linkify:
        parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})
    parser.add_render_rule("fence", _fence)
    parser.add_render_rule("code_block", _fence)
    parser.add_render_rule("link_open", _link_open)
    parser.add_render_rule("table_open", lambda *_: '<div class="table" tabindex="0"><table>')
    parser.add_render_rule("table_close", lambda *_: "</table></div>")
    return parser


def _fence(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    language = next(iter(tokens[index].info.split()), "")
    return str(code(tokens[index].content.removesuffix("\n"), language))


def _link_open(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """Only a web address is a link. One that hides behind other words shows its host."""
    url = str(tokens[index].attrs.get("href", ""))
    try:
        host = urlsplit(url).hostname if is_web_address(url) else None
    except ValueError:
        host = None
    if not host:
        return str(Markup('<a title="{}">').format(url))
    shown = "" if tokens[index].info == "auto" else Markup(' data-host="{}"').format(host)
    opening = Markup('<a href="{}" target="_blank" rel="noopener noreferrer"{}>')
    return str(opening.format(url, shown))


def _runs(text: str, language: str) -> Runs:
    return lex(text, language) if text and len(text) <= _LONGEST_COLOURED else [(text, "")]


def _lines(text: str, language: str) -> list[Runs]:
    lines: list[Runs] = [[]]
    for part, role in _runs(text, language):
        first, *rest = part.split("\n")
        lines[-1].append((first, role))
        lines += [[(each, role)] for each in rest]
    return lines


def _painted(runs: Runs) -> Markup:
    return Markup(
        "".join(
            f'<span class="{role}">{escape(text)}</span>' if role else escape(text)
            for text, role in runs
            if text
        )
    )


def _hunk_rows(hunk: comparison.Hunk, language: str, numbered: bool) -> Iterator[Markup]:
    """The removed lines of each change, then its added ones."""
    pairs = list(hunk.pairs())
    old = _coloured([pair.old for pair in pairs], language)
    new = _coloured([pair.new for pair in pairs], language)
    added: list[Markup] = []

    def row(tag: str, side: Side, runs: Runs, words: Ranges) -> Markup:
        painted = _painted(_emphasised(runs, words))
        if side.text.endswith(comparison.NO_NEWLINE):
            painted += Markup('<span class="comment"> (no line break)</span>')
        number = side.number if numbered else ""
        return Markup(f'<{tag} data-n="{number}">{painted}\n</{tag}>')

    for before, after, same in pairs:
        if same and after:
            yield from added
            added = []
            yield row("span", after, new[after.number], [])
            continue
        gone: Ranges = []
        come: Ranges = []
        if before and after and len(pairs) <= _MOST_COMPARED:
            gone, come = comparison.changed_words(_shown(before), _shown(after))
        if before:
            yield row("del", before, old[before.number], gone)
        if after:
            added.append(row("ins", after, new[after.number], come))
    yield from added


def _shown(side: Side) -> str:
    return visible(side.text.removesuffix(comparison.NO_NEWLINE))


def _coloured(sides: list[Side | None], language: str) -> dict[int, Runs]:
    present = [side for side in sides if side]
    lines = _lines("\n".join(map(_shown, present)), language)
    return {side.number: runs for side, runs in zip(present, lines, strict=False)}


def _emphasised(runs: Runs, words: Ranges) -> Runs:
    """The same runs, cut where the changed words begin and end."""
    if not words:
        return runs
    cut, at = [], 0
    for text, role in runs:
        stop = at + len(text)
        edges = sorted({at, stop, *(n for pair in words for n in pair if at < n < stop)})
        for first, last in pairwise(edges):
            is_changed = any(start <= first < end for start, end in words)
            cut.append((text[first - at : last - at], f"{role} word" if is_changed else role))
        at = stop
    return cut
