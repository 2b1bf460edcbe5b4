"""The parts of a view as blocks of safe text, which the terminal, Markdown and HTML all print."""

import json
from typing import Literal, NamedTuple

from cockpit_core.model.items import Item
from cockpit_core.model.text import exact_line, one_line, plain, visible
from cockpit_core.views.calls import CallPart, Edit, Input, Text, directory
from cockpit_core.views.comparison import patch
from cockpit_core.views.items import Answer, Entry, details_of, step_mark


class Block(NamedTuple):
    """Text that is shown as it is, in a fixed-width font."""

    text: str
    language: Literal["", "diff", "sh", "json"] = ""


def block_of(part: CallPart) -> Block:
    match part:
        case Edit():
            return Block(visible(patch(part.diff, exact_line(part.path))), "diff")
        case Input():
            return Block(visible(part.as_json()), "json")
        case Text(role="output"):
            return Block(plain(part.text))
    return Block(visible(part.text), "sh" if part.role == "command" else "")


def heading_of(entry: Entry) -> str:
    link = [one_line(" ".join(entry.link))] if entry.link else []
    heading = " · ".join(filter(None, [entry.heading, *entry.facts, *link]))
    return f"{heading}:" if entry.shape == "decision" else heading


def prose_of(entry: Entry) -> str:
    lines = [entry.text.strip("\n"), *map(_answer_line, entry.answers), *entry.attachments]
    return plain("\n".join(lines)).strip("\n")


def step_blocks(entry: Entry) -> list[Block]:
    """The steps of a plan, which are shown even where detail is not."""
    lines = [f"{step_mark(step.status)[0]} {one_line(step.content, 1000)}" for step in entry.steps]
    return [Block("\n".join(lines))] if lines else []


def detail_blocks(item: Item, entry: Entry, cwd: str) -> list[Block]:
    """What neither the entry's own line nor the session's heading says already."""
    said = (entry.subject, directory(cwd).text)
    parts = details_of(item, cwd)
    return [block_of(part) for part in parts if not (isinstance(part, Text) and part.text in said)]


def _answer_line(answer: Answer) -> str:
    """With no styles to tell them apart, quotes keep a person's text from passing for ours."""
    if answer.words is None:
        return f"{answer.label} (secret)"
    words = json.dumps(answer.words, ensure_ascii=False) if answer.is_free_text else answer.words
    return f"{answer.label} {words}"
