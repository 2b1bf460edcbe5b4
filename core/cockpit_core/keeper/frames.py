"""What the engine and the keeper say to each other: frames, each a list of messages.

A message is a tuple of its name and plain values. A frame takes effect whole or not at all.
`attach` never changes, so that a keeper can tell when it is of no use to an engine, and quit.
"""

import pickle
from typing import Any

Message = tuple[Any, ...]
Notes = dict[str, bytes]

_HEAD = 8


def encode(messages: list[Message]) -> bytes:
    body = pickle.dumps(messages, 5)
    return len(body).to_bytes(_HEAD) + body


def take(received: bytearray) -> list[Message]:
    """Remove the whole frames, and return their messages."""
    messages: list[Message] = []
    while len(received) >= (end := _HEAD + int.from_bytes(received[:_HEAD])):
        messages += pickle.loads(received[_HEAD:end])
        del received[:end]
    return messages
