"""A transcript as a document: JSON, Markdown, or one HTML page in which agent text stays text."""

import re
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import TYPE_CHECKING

from msgspec.structs import replace

from cockpit_cli import wording
from cockpit_cli.blocks import Block, detail_blocks, heading_of, prose_of, step_blocks
from cockpit_cli.narrator import diff_style
from cockpit_cli.printing import json_text
from cockpit_core.model.items import Item
from cockpit_core.model.loose import Json
from cockpit_core.model.results import Spend, Status
from cockpit_core.model.text import one_line
from cockpit_core.views import figures
from cockpit_core.views.items import Entry, entry_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>&|~#]")
_LONGEST_MARKDOWN = 200_000  # characters; parsing takes too long beyond it


def facts_of(status: Status) -> dict[str, str]:
    session, detail = status.summary, status.detail
    worktree = session.worktree
    owner = f", owned by {session.owner}" if session.owner else ""
    facts = {
        "Session": wording.handle(session),
        "Subagent": f"{session.subagent} on {detail.agent or session.adapter}",
        "State": wording.state(session).text + owner,
        "Started": wording.date(session.created_at),
        "Directory": session.cwd,
        "Worktree": f"branch {worktree.branch}, from {worktree.base_branch or 'HEAD'} in "
        f"{worktree.repository}"
        if worktree
        else "",
        "Settings": ", ".join(f"{each.id} {each.current_value}" for each in detail.options),
        "Goal": detail.goal,
        "Guard": session.guard,
        "Spend": wording.spend(Spend(session.tokens, (session.cost,) if session.cost else ())),
        "Overlaps": ", ".join(session.conflicts),
        "Error": session.error.message if session.error else "",
    }
    return {label: one_line(fact, 4096) for label, fact in facts.items() if fact}


def as_data(status: Status, items: list[Item]) -> Json:
    return {
        "session": status.summary,
        "detail": status.detail,
        "requests": status.requests,
        "items": items,
    }


def as_json(status: Status, items: list[Item]) -> str:
    return json_text(as_data(status, items)) + "\n"


def as_markdown(status: Status, items: list[Item]) -> str:
    facts = (f"- **{label}:** {_literal(fact)}" for label, fact in facts_of(status).items())
    parts = [f"# {_literal(one_line(status.summary.name))}", "\n".join(facts)]
    for item, entry in _entries(status, items):
        parts += _markdown_parts(item, entry, status.summary.cwd)
    return "\n\n".join(part for part in parts if part) + "\n"


def as_html(status: Status, items: list[Item]) -> str:
    from importlib import resources  # which `show` need not load

    title = escape(one_line(status.summary.name))
    style = resources.files(__package__).joinpath("export.css").read_text(encoding="utf-8")
    facts = "".join(
        f"<dt>{label}</dt><dd>{escape(fact)}</dd>" for label, fact in facts_of(status).items()
    )
    cwd = status.summary.cwd
    body = "\n".join(_html_entry(item, entry, cwd) for item, entry in _entries(status, items))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header><h1>{title}</h1><dl>{facts}</dl></header>
<main>
{body}
</main>
<footer>Exported from Subagent Cockpit</footer>
</body>
</html>
"""


def _entries(status: Status, items: list[Item]) -> Iterator[tuple[Item, Entry]]:
    """With a message that the engine stored in several items joined again."""
    joined: list[tuple[Item, Entry]] = []
    for item in items:
        entry = entry_of(item, status.summary.cwd)
        if joined and item.continues and joined[-1][0].kind is item.kind:
            item, first = joined.pop()
            attachments = first.attachments + entry.attachments
            entry = replace(first, text=first.text + entry.text, attachments=attachments)
        joined.append((item, entry))
    for item, entry in joined:
        is_blank = entry.shape in ("message", "thought") and not prose_of(entry).strip()
        if not (entry.routine or is_blank):
            yield item, entry


def _markdown_parts(item: Item, entry: Entry, cwd: str) -> list[str]:
    heading, text = _literal(heading_of(entry)), prose_of(entry)
    # Where lines of plain text matter, Markdown would run them together.
    quoted = _quoted(_fenced(Block(text)) if "\n" in text else _prose(text))
    match entry.shape:
        case "prompt":
            return [f"## {heading}, {figures.clock(item.at)}", quoted]
        case "message":
            return [f"*{heading}:*" if heading else "", _prose(text)]
        case "thought":
            return [_quoted(f"*Thought:*\n\n{_prose(text)}")]
    line = f"{entry.mark[0]} **{heading}** {_code(entry.subject)}".rstrip()
    return [line, quoted, *map(_fenced, step_blocks(entry) + detail_blocks(item, entry, cwd))]


def _prose(text: str) -> str:
    """An agent's Markdown, unless it holds HTML or an image, or leaves a code block open."""
    text = text.strip("\n")
    if len(text) <= _LONGEST_MARKDOWN and "![" not in text:
        tokens = _parser(html=True).parse(f"{text}\n\nend")
        kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
        if not kinds & {"html_block", "html_inline"} and tokens[-1].type == "paragraph_close":
            return text
    return _fenced(Block(text))


def _literal(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", text)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(line: str) -> str:
    ticks, pad = _ticks(line, 1), " " if "`" in line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}" if line else ""


def _fenced(block: Block) -> str:
    fence, text = _ticks(block.text, 3), block.text.rstrip("\n")
    return f"{fence}{block.language}\n{text}\n{fence}"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n")) if text else ""


def _html_entry(item: Item, entry: Entry, cwd: str) -> str:
    prose = prose_of(entry)
    heading, text = escape(heading_of(entry)), escape(prose)
    match entry.shape:
        case "prompt":
            who = f'<p class="who">{heading} <time>{wording.date(item.at)}</time></p>'
            return f'<section class="prompt">{who}<p class="typed">{text}</p></section>'
        case "message":
            who = f'<p class="who">{heading}</p>' if heading else ""
            return f'<section class="message">{who}{_html_prose(prose)}</section>'
        case "thought":
            gist = escape(one_line(prose, 90))
            summary = f'<summary><span class="sign">·</span> {gist}</summary>'
            return f'<details class="step thought">{summary}{_html_prose(prose)}</details>'
    subject = f" <code>{escape(entry.subject)}</code>" if entry.subject else ""
    sign = f'<span class="sign {entry.mark[1]}">{entry.mark[0]}</span>'
    line = f'{sign} <span class="verb">{heading}</span>{subject}'
    blocks = step_blocks(entry) + detail_blocks(item, entry, cwd)
    inside = (f'<p class="typed">{text}</p>' if text else "") + "".join(map(_pre, blocks))
    if not blocks:
        return f'<div class="{"turn" if entry.shape == "turn" else "step"}">{line}{inside}</div>'
    state = " open" if entry.steps or text else ""
    return f'<details class="step"{state}><summary>{line}</summary>{inside}</details>'


def _html_prose(text: str) -> str:
    if len(text) > _LONGEST_MARKDOWN:
        return f'<p class="typed">{escape(text)}</p>'
    rendered: str = _parser(html=False).render(text)
    return rendered


def _pre(block: Block) -> str:
    text = block.text.rstrip("\n")
    if block.language != "diff":
        return f"<pre>\n{escape(text)}</pre>"
    rows = (f'<span class="{diff_style(row)}">{escape(row)}\n</span>' for row in text.split("\n"))
    return f'<pre class="diff">{"".join(rows)}</pre>'


@cache
def _parser(*, html: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt  # 40 ms that `show` does not need

    # With no links or images, a page shows every address and fetches or hides none.
    parser = MarkdownIt("js-default", {"html": html})
    return parser.disable(["link", "image", "autolink", "reference"])
