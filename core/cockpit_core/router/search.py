"""Rank tools by keyword: rare words count for more, and a name for more than a description."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from cockpit_core.model.loose import as_dict
from cockpit_core.router.tools import ServerTool

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_SHORTEST_PREFIX = 3


def rank(query: str, tools: Sequence[tuple[str, ServerTool]]) -> list[tuple[str, ServerTool]]:
    """The (server, tool) pairs that hold any word of the query, best first."""
    fields = [_fields(server, tool) for server, tool in tools]
    scores = [100.0 * (tool.name.lower() == query.strip().lower()) for _, tool in tools]
    for term in sorted(_words(query)):
        weights = [_weight(term, of_tool) for of_tool in fields]
        rarity = math.log(1 + len(tools) / max(1, sum(map(bool, weights))))
        scores = [score + weight * rarity for score, weight in zip(scores, weights, strict=True)]
    order = sorted(range(len(tools)), key=lambda index: -scores[index])
    return [tools[index] for index in order if scores[index]]


def _fields(server: str, tool: ServerTool) -> list[tuple[float, frozenset[str]]]:
    arguments = " ".join(as_dict(tool.input_schema.get("properties")))
    return [
        (3, _words(f"{tool.name} {tool.title}")),
        (2, _words(server)),
        (1, _words(f"{tool.description} {arguments}")),
    ]


def _weight(term: str, fields: list[tuple[float, frozenset[str]]]) -> float:
    total = 0.0
    for weight, words in fields:
        if term in words:
            total += weight
        elif any(_is_part(term, word) for word in words):
            total += weight / 2
    return total


def _is_part(term: str, word: str) -> bool:
    if not term.isascii():  # Chinese and Japanese have no spaces between words
        return term in word
    return len(term) >= _SHORTEST_PREFIX and word.startswith(term)


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    words = (word.lower() for word in _WORD.findall(text))
    return frozenset(re.sub(r"(?<=..)ies$", "y", word).rstrip("s") for word in words)
