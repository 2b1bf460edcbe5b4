"""The code in the README and the manual."""

from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_of(page):
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
    code = (token for token in tokens if token.type in ("fence", "code_block"))
    return [Block(page, token.map[0] + 1, token.info.strip(), token.content) for token in code]


def spans_of(page):
    """The code within its sentences and tables."""
    parser = MarkdownIt().enable("table")
    tokens = parser.parse((ROOT / page).read_text(encoding="utf-8"))
    inner = (child for token in tokens for child in token.children or ())
    return [child.content for child in inner if child.type == "code_inline"]
