"""Measure and cut loose data as a whole, so that splitting a text in pieces gets past no limit."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from cockpit_core.model.errors import CockpitError, Code
from cockpit_core.model.images import check_images
from cockpit_core.model.limits import JSON_DEPTH, PROMPT_CHARACTERS

CUT = "[output cut here: only its start and end are kept]"

_LEAST_ROOM = 256  # characters; with less, a piece is left out instead of being cut
_NAMES = {"text": "prompt", "content": "answer", "tasks": "task"}


def characters(value: Any) -> int:
    """Of every text, key and number in it. Nothing counts for less than one."""
    total, level = 0, [value]
    while level:
        below: list[Any] = []
        for each in level:
            if isinstance(each, str):
                total += len(each) or 1
            elif isinstance(each, dict | list | tuple | Struct):
                total += 1
                below += _inside(each)
            else:
                total += len(str(each))
        level = below
    return total


def check_command(command: Struct) -> None:
    """No argument of any command may hold more than a prompt may."""
    for name, value in asdict(command).items():
        if name == "opening" and value:
            check_command(value)
            continue
        if name == "images":
            check_images(value)
            continue
        for each in value if name == "tasks" else [value]:
            what = _NAMES.get(name, name)
            if _is_too_deep(each):
                message = f"The {what} is nested more than {JSON_DEPTH} levels deep. Flatten it."
                raise CockpitError(Code.LIMIT_EXCEEDED, message)
            check_length(what, characters(each))


def check_length(what: str, length: int) -> None:
    if length > PROMPT_CHARACTERS:
        raise CockpitError(
            Code.LIMIT_EXCEEDED,
            f"The {what} has {length:,} characters, and the limit is "
            f"{PROMPT_CHARACTERS:,}. Put the text in a file and name the file instead.",
        )


def cut_to(value: Any, room: int, mark: Callable[[], Any] = lambda: CUT) -> Any:
    """Keep the start and the end, and the shape. `mark` stands for the entries left out."""
    if not isinstance(value, str | dict | list) or characters(value) <= room:
        return value
    if isinstance(value, str):
        half = max(room // 2 - 64, 1)
        return f"{value[:half]}\n{CUT}\n{value[-half:]}"
    if isinstance(value, dict):
        return _cut_object(value, room - 1)
    half = room // 2 - 64
    start = _leading(value, half)
    end = _leading(reversed(value[len(start) :]), half)[::-1]
    if not (middle := value[len(start) : len(value) - len(end)]):
        return [*start, *end]
    left = room - characters(start) - characters(end) - 128
    if len(middle) == 1 and left >= _LEAST_ROOM:
        return [*start, cut_to(middle[0], left), *end]
    if left < 2 * _LEAST_ROOM:
        return [*start, mark(), *end]
    return [*start, cut_to(middle[0], left // 2), mark(), cut_to(middle[-1], left // 2), *end]


def _cut_object(value: dict[str, Any], room: int) -> dict[str, Any]:
    """Short members stay whole, such as an exit code beside the output. The rest share alike."""
    sizes = {key: len(key) + characters(member) for key, member in value.items()}
    kept, room = {}, room - 2 * len(CUT)
    for waiting, key in zip(
        range(len(sizes), 0, -1), sorted(sizes, key=sizes.__getitem__), strict=True
    ):
        share = min(room, max(room // waiting, _LEAST_ROOM * 2))
        if sizes[key] <= share:
            kept[key], room = value[key], room - sizes[key]
        elif share - len(key) >= _LEAST_ROOM:
            kept[key] = cut_to(value[key], share - len(key))
            room -= len(key) + characters(kept[key])
    whole = {key: kept[key] for key in value if key in kept}
    return whole if len(whole) == len(value) else whole | {CUT: ""}


def _leading(entries: Iterable[Any], room: int) -> list[Any]:
    kept = []
    for entry in entries:
        if (room := room - characters(entry)) < 0:
            break
        kept.append(entry)
    return kept


def _inside(value: Any) -> Iterable[Any]:
    if isinstance(value, Struct):
        return asdict(value).values()
    return [*value, *value.values()] if isinstance(value, dict) else value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(JSON_DEPTH + 1):
        if not (holders := [v for v in level if isinstance(v, dict | list | tuple | Struct)]):
            return False
        level = [each for holder in holders for each in _inside(holder)]
    return True
