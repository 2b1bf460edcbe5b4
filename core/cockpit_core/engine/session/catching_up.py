"""Find the part of a replayed conversation that a transcript lacks."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from cockpit_core.model.loose import Json, as_text, dig


def unheard(replay: Sequence[Json], known: Sequence[str]) -> Sequence[Json]:
    """All from the first user's message after those that are `known`, which are in order.

    An agent leaves some prompts out of a replay, such as commands, and adds words of its own to
    others. So the two lists are aligned, and not counted.
    """
    starts, texts = _user_messages(replay)
    wanted = [_framed(text) for text in known if text.strip()]
    longest_first = sorted(set(wanted), key=len, reverse=True)
    found = [
        next((each for each in longest_first if each in text), "") for text in map(_framed, texts)
    ]
    blocks = SequenceMatcher(None, wanted, found, autojunk=False).get_matching_blocks()[:-1]
    if not blocks:
        return replay
    first_new = blocks[-1].b + blocks[-1].size
    return replay[starts[first_new] :] if first_new < len(starts) else ()


def _user_messages(replay: Sequence[Json]) -> tuple[list[int], list[str]]:
    """Where each starts, and its text."""
    starts: list[int] = []
    texts: list[str] = []
    before: Json = {}
    for place, update in enumerate(replay):
        if update.get("sessionUpdate") == "user_message_chunk" and "child_session" not in update:
            if any(before.get(key) != update.get(key) for key in ("sessionUpdate", "messageId")):
                starts.append(place)
                texts.append("")
            texts[-1] += "\n" + as_text(dig(update, "content", "text"))
            before = update
        else:
            before = {}
    return starts, texts


def _framed(text: str) -> str:
    """So that one text is in another only as whole lines."""
    return "\n".join(["", *filter(None, map(str.strip, text.splitlines())), ""])
