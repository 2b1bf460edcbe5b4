"""Carry the attributes of objects to the next engine, whatever they are and with no list of them.

That engine builds each object anew and lays the carried attributes over it, so one that a later
version adds keeps its first value. The bytes stay in the keeper's memory, secrets and all.
"""

import asyncio
import dataclasses
import io
import pickle
from collections.abc import Mapping
from functools import cache
from pathlib import PurePath
from types import MethodType
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import asdict

from cockpit_core.keeper.frames import Notes

Given = Mapping[str, object]  # objects that the next engine has by itself, under the same names

_SHORT = 200  # characters


class BusyError(Exception):
    """A task is under way, and no other engine could go on with it."""


class Carrier:
    """It remembers what it has handed out, since most of it never changes."""

    def __init__(self) -> None:
        self._last: dict[str, object] = {}

    def changes(self, groups: Mapping[str, Mapping[str, object]], given: Given) -> Notes:
        """The values of one group may share objects. They are restored together."""
        names, notes = {id(each): name for name, each in given.items()}, {}
        for group, values in groups.items():
            changing = {}
            for key, value in values.items():
                kind: type = type(value)
                if kind is MethodType or id(value) in names:
                    continue  # wiring, which the constructor makes
                if not (len(cast(str, value)) > _SHORT if kind is str else _is_fixed(kind)):
                    changing[key] = value
                elif self._last.get(name := f"{group}.{key}") is not value:
                    self._last[name], notes[name] = value, _dumps(value, names)
            if (data := _dumps(changing, names)) != self._last.get(group):
                self._last[group] = notes[group] = data
        return notes


def attributes(part: object) -> dict[str, object]:
    """All but those that its class lists in `not_carried`."""
    found = vars(part).copy()
    for key in getattr(part, "not_carried", ()):
        found.pop(key, None)
    return found


def carried(notes: Notes, group: str, given: Given) -> dict[str, Any]:
    changing: dict[str, Any] = loads(notes[group], given)
    start = f"{group}."
    keys = (name.removeprefix(start) for name in notes if name.startswith(start))
    return {k: loads(notes[start + k], given) for k in keys if k not in changing} | changing


def dumps(value: object) -> bytes:
    return _dumps(value, {})


def loads(data: bytes, given: Given | None = None) -> Any:
    return _Unpickler(data, given or {}).load()


@cache
def _is_fixed(kind: type) -> bool:
    """Whether such a value is worth keeping apart, and can change only by being replaced."""
    if issubclass(kind, tuple | frozenset | PurePath):
        return True
    config = getattr(kind, "__struct_config__", None) or getattr(kind, "__dataclass_params__", None)
    return bool(config and config.frozen)


@cache
def _dataclass_fields(kind: type) -> list[str] | None:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.init]
    return None


def _dumps(value: object, names: Mapping[int, str]) -> bytes:
    file = io.BytesIO()
    pickler = _Pickler(file, 5)
    pickler.names = names
    pickler.dump(value)
    return file.getvalue()


class _Pickler(pickle.Pickler):
    names: Mapping[int, str]

    def reducer_override(self, value: Any) -> Any:
        if name := self.names.get(id(value)):
            return _given, (name,)
        if isinstance(value, type):
            return NotImplemented
        if isinstance(value, Struct):
            return _by_name, (type(value), asdict(value))
        kind: type = type(value)
        if (fields := _dataclass_fields(kind)) is not None:
            return _by_name, (kind, {name: getattr(value, name) for name in fields})
        if isinstance(value, asyncio.Event):
            return _event, (value.is_set(),)
        if isinstance(value, asyncio.Future):
            if not value.done():
                raise BusyError
            return _nothing, ()
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, given: Given) -> None:
        super().__init__(io.BytesIO(data))
        self._given = given

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._given.__getitem__ if found is _given else found


def _given(name: str) -> object:
    """Stands in the bytes for a look-up, which `_Unpickler` supplies."""
    raise KeyError(name)


def _by_name(kind: Any, fields: dict[str, object]) -> object:
    """So that a later version may add, drop and reorder fields."""
    known = getattr(kind, "__struct_fields__", None) or getattr(kind, "__dataclass_fields__", ())
    return kind(**{name: value for name, value in fields.items() if name in known})


def _event(is_set: bool) -> asyncio.Event:
    event = asyncio.Event()
    if is_set:
        event.set()
    return event


def _nothing() -> None:
    return None
