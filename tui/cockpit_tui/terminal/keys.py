"""Turn what the terminal sends into events, telling pasted and bunched keys from typed ones."""

import re
from collections.abc import Iterator

from textual import events
from textual._xterm_parser import XTermParser
from textual.message import Message

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
_SEQUENCE_PATIENCE = 0.05  # a lone ESC is the Escape key once nothing has followed it
_SPLIT_PATIENCE = 1.0  # a slow link may cut a sequence in two
_PASTE_PATIENCE = 5.0
_RUN_ON = 0.05  # an unmarked paste comes in pieces no further apart than this

_SEQUENCE = re.compile(r"\x1b(?:\[\[[A-E]|\[M[^\x1b]{3}|\[[0-?]*[ -/]*[@-~]|O[ -~]|[bf\r\x7f])")
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|\[\[|O)?\Z")
_LINES = re.compile(r"[^\x00-\x1f\x7f][\r\n]*\r[\r\n\t]*[^\x00-\x1f\x7f]")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_CHORDS = {"\x1b\r": "ctrl+j", "\x1b\x7f": "ctrl+w"}  # alt+Enter and alt+Backspace


class KeyReader:
    """Cuts the input into whole keys, and leaves naming them to Textual's parser.

    Textual alone would read Esc and a bunched `j` as alt+j, spell out a sequence that it does
    not know as if it were typed, and press Enter at each line of an unmarked paste.
    """

    def __init__(self) -> None:
        self._parser = XTermParser()
        self._held = ""
        self._paste: list[str] | None = None
        self._pasted_at = float("-inf")

    @property
    def patience(self) -> float | None:
        """How long to wait for more before calling `flush`; None if nothing is held."""
        if self._paste is not None:
            return _PASTE_PATIENCE
        if self._held:
            return _SEQUENCE_PATIENCE if self._held == "\x1b" else _SPLIT_PATIENCE
        return None

    def feed(self, data: str, at: float) -> Iterator[Message]:
        data, self._held = self._held + data, ""
        while data:
            if self._paste is not None:
                text, ended, data = data.partition(_PASTE_END)
                if not ended and (cut := _UNFINISHED.search(text[-len(_PASTE_END) :])):
                    text, self._held = text[: -len(cut[0])], cut[0]
                self._paste.append(text)
                if ended:
                    yield from self.flush()
            elif data.startswith(_PASTE_START):
                self._paste, data = [], data[len(_PASTE_START) :]
            elif not data.startswith("\x1b"):
                text = data.partition("\x1b")[0]
                data = data[len(text) :]
                yield from self._text(text, at)
            elif _UNFINISHED.match(data):
                self._held, data = data, ""
            elif sequence := _SEQUENCE.match(data):
                data = data[sequence.end() :]
                yield from self._sequence(sequence[0])
            else:
                data = data[1:]
                yield events.Key("escape", "\x1b")

    def flush(self) -> Iterator[Message]:
        held, self._held = self._held, ""
        if self._paste is not None:
            yield events.Paste("".join(self._paste))
            self._paste = None
        elif held == "\x1b":
            yield events.Key("escape", "\x1b")

    def _text(self, text: str, at: float) -> Iterator[Message]:
        runs_on = at - self._pasted_at < _RUN_ON
        if (runs_on or _LINES.search(text)) and not _NOT_TEXT.search(text):
            self._pasted_at = at
            yield events.Paste(text)
        else:
            yield from self._parser.feed(text)

    def _sequence(self, sequence: str) -> Iterator[Message]:
        if sequence in _CHORDS:
            yield events.Key(_CHORDS[sequence], None)
        elif sequence.endswith("u") and (text := _composed(sequence)):
            yield from self._parser.feed(text)
        elif len(sequence) <= 32:  # Textual spells out a longer one
            # A parser of its own, so that one which is left waiting cannot eat the next keys.
            yield from XTermParser().feed(sequence)


def _composed(sequence: str) -> str:
    """An input method's text in the kitty protocol, which a crashed program may have left on."""
    fields = sequence[2:-1].split(";")
    try:
        text = "".join(chr(int(code)) for code in fields[2].split(":"))
    except (IndexError, ValueError, OverflowError):
        return ""
    return text if text.isprintable() else ""
