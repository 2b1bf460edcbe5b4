"""Ask the person at the terminal about a request, also when stdin carried the prompt.

An answer is a whole line, and whatever was typed before the request was shown is dropped, so
neither typing ahead nor a held key decides anything.
"""

import asyncio
import os
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from cockpit_cli.printing import Line, Styled, note, say_lines, width_of
from cockpit_cli.request_lines import field_lines, own_choices, request_lines
from cockpit_core.model.commands import Allow, Answer, Approve, Reject
from cockpit_core.model.forms import Field, fields_of
from cockpit_core.model.loose import Json
from cockpit_core.model.requests import Approval, Question, Request
from cockpit_core.model.sessions import SessionSummary
from cockpit_core.model.text import exact_line, one_line
from cockpit_core.views.answers import checked, typed_value

Verdict = Approve | Allow | Reject | Answer

_READING_SECONDS = 0.3  # an answer that comes sooner was meant for something else
_LOCAL_MODES = 3  # the place of lflag among a terminal's attributes


class Keyboard:
    """The controlling terminal."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @classmethod
    def find(cls) -> Self | None:
        """None unless a person can see stderr and type to us."""
        if not sys.stderr.isatty():
            return None
        try:
            descriptor = os.open("/dev/tty", os.O_RDONLY)
        except OSError:
            return None
        with suppress(OSError):
            if os.tcgetpgrp(descriptor) == os.getpgrp():
                return cls(descriptor)
        os.close(descriptor)  # a background job would be stopped for reading
        return None

    async def drop_what_was_typed(self) -> None:
        await asyncio.sleep(_READING_SECONDS)
        termios.tcflush(self._descriptor, termios.TCIFLUSH)

    async def ask_secret(self, prompt: str) -> str:
        """One line, which the terminal does not show."""
        with self._unechoed():
            return await self.ask(prompt)

    @contextmanager
    def _unechoed(self) -> Iterator[None]:
        before, quiet = termios.tcgetattr(self._descriptor), termios.tcgetattr(self._descriptor)
        quiet[_LOCAL_MODES] = quiet[_LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
        termios.tcsetattr(self._descriptor, termios.TCSANOW, quiet)
        try:
            yield
        finally:
            with suppress(termios.error):  # the terminal may have gone
                # A secret that was left half typed must not reach the shell.
                termios.tcsetattr(self._descriptor, termios.TCSAFLUSH, before)

    async def ask(self, prompt: str) -> str:
        """One line. Raises EOFError at ctrl+d."""
        note(Styled(prompt, "bold"), " ", end="")
        loop = asyncio.get_running_loop()
        typed = asyncio.Event()
        loop.add_reader(self._descriptor, typed.set)
        line = b""
        try:
            while not line.endswith((b"\n", b"\r")):
                await typed.wait()
                typed.clear()
                loop.remove_reader(self._descriptor)
                if not (more := os.read(self._descriptor, 4096)):
                    raise EOFError
                line += more
                loop.add_reader(self._descriptor, typed.set)
        except BaseException:
            note()
            raise
        finally:
            loop.remove_reader(self._descriptor)
        return line.decode(errors="replace").strip()


async def ask_about(keyboard: Keyboard, request: Request, session: SessionSummary) -> Verdict:
    """What the person decides. Raises EOFError if they leave it for later."""
    lines = request_lines(request, session)
    say_lines([[], *lines], sys.stderr)
    if isinstance(request, Question):
        return await _fill_in(keyboard, request, session.ref)
    _count_hidden(lines)
    return await _choose(keyboard, request, session.ref)


def _count_hidden(lines: list[Line]) -> None:
    columns, rows = os.get_terminal_size(sys.stderr.fileno())
    texts = ("".join(p if isinstance(p, str) else p.text for p in line) for line in lines)
    height = sum(width_of(text.expandtabs()) // (columns or 80) + 1 for text in texts)
    if (hidden := height - ((rows or 24) - 8)) > 0:
        note(Styled(f"About {hidden:,} more lines are above: scroll up to read all.", "warning"))


async def _choose(keyboard: Keyboard, approval: Approval, session: str) -> Verdict:
    named, revision = (session, approval.id), approval.revision
    verdicts: dict[str, Verdict] = {}
    offers = {}
    if approval.plain_option is not None:
        verdicts["a"] = verdicts["y"] = Approve(*named, revision=revision, wait=False)
        verdicts["A"] = Allow(*named, revision=revision, wait=False)
        offers["a"] = "approve once"
        offers["A"] = f"allow for the session: {one_line(exact_line(approval.covers))}"
    verdicts["r"] = verdicts["n"] = Reject(*named, revision=revision, wait=False)
    offers |= {"r": "reject", "R": "reject and say why"}
    for number, (option_id, label) in enumerate(own_choices(approval).items(), 1):
        verdicts[str(number)] = Approve(*named, option_id, revision, wait=False)
        offers[str(number)] = label
    offers["q"] = "leave it waiting"
    say_lines(([Styled(f"  {key} ", "accent"), text] for key, text in offers.items()), sys.stderr)
    while True:
        await keyboard.drop_what_was_typed()
        typed = await keyboard.ask(f"Choose {', '.join(offers)}, then Enter:")
        if typed in verdicts:
            return verdicts[typed]
        if typed == "R":
            return Reject(*named, await keyboard.ask("Why?"), revision, wait=False)
        if typed == "q":
            raise EOFError


async def _fill_in(keyboard: Keyboard, question: Question, session: str) -> Answer:
    note(Styled("  - declines to answer; ctrl+d leaves it waiting", "dim"))
    await keyboard.drop_what_was_typed()
    content: Json = {}
    declined = Answer(session, question.id, "decline", revision=question.revision, wait=False)
    for field in fields_of(question.schema):
        say_lines(field_lines(field), sys.stderr)
        if not await _fill_field(keyboard, field, content):
            return declined
    if not content and (await keyboard.ask("Accept? [y/N]")).lower() not in ("y", "yes"):
        return declined
    return Answer(session, question.id, "accept", content, question.revision, wait=False)


async def _fill_field(keyboard: Keyboard, field: Field, content: Json) -> bool:
    """False if the person declines."""
    ask = keyboard.ask_secret if field.secret else keyboard.ask
    while (typed := await ask(f"{one_line(field.name, 40)}:")) != "-":
        try:
            if typed or field.default is not None:
                value = typed_value(field, typed) if typed else field.default
                content[field.name] = checked(field, value)
        except ValueError as error:
            note(Styled(exact_line(str(error)), "error"))
        else:
            if field.name in content or not field.required:
                return True
    return False
