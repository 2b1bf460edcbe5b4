"""Tell from an item's stored JSON, without decoding it, that it cannot hold a text.

`searched_texts` joins, quotes and indents what is stored, so only a text's words are looked for.
"""

import re

from cockpit_core.engine.search_index.trigrams import fold

_WORD = re.compile(r"(?:[0-9a-z]|[^\0-\x7f])+")
# A call's directory gets the word "in", and 0.00001 in its output is spelt anew, as 1e-05.
_UNSTORED = re.compile(r"in|i|n|[0-9]*e|[0-9]{1,2}")
# The other kinds are few, and are put into words of ours.
_MADE_OF_BLOCKS = frozenset({"message", "thought", "prompt", "user_message"})


class Sieve:
    def __init__(self, text: str) -> None:
        self._words = {word for word in _WORD.findall(fold(text)) if not _UNSTORED.fullmatch(word)}

    def passes(self, kind: str, data: str) -> bool:
        if kind in _MADE_OF_BLOCKS:
            if data.count('"text":') > 1:  # a word may begin in one block and end in the next
                return True
        elif kind != "tool":
            return True
        return "\\u" in data or all(map(fold(data).__contains__, self._words))
