"""Serve one engine at a time, and do what it asks only once its commit has been stored.

The engine sends `prepare` with a number and its messages, stores that number along with its own
changes, and sends `apply`. If it dies in between, the next engine says which number is stored.
"""

import os
import signal
import socket
import subprocess
from typing import Any, NoReturn

from cockpit_core.client import dial, own_files
from cockpit_core.client import home as paths
from cockpit_core.keeper import frames, heap, pipes
from cockpit_core.keeper.frames import Message, Notes
from cockpit_core.keeper.kept import Kept
from cockpit_core.keeper.loop import Loop
from cockpit_core.keeper.restarts import Restarts

_LOOK_SECONDS = 0.05
_TRIM_SECONDS = 5.0
_FOR_A_PROGRAM = ("allow", "trim", "write", "signal", "end_input", "discard_output")


class Keeper:
    def __init__(self, home: str, door: socket.socket, lock: int) -> None:
        self._home = home
        self._door = door
        self._files = own_files.OwnFiles(home, "keeper", lock)
        self._problems: list[str] = []
        self._loop = Loop()
        self._restarts = Restarts(home)
        self._kept: dict[str, Kept] = {}
        self._killed: list[subprocess.Popen[bytes]] = []  # until they are reaped
        self._notes: dict[str, Notes] = {}
        self._prepared: tuple[int, list[Message]] | None = None
        self._stored: int | None = None  # the commit that the notes go with; None if there is none
        self._link: socket.socket | None = None
        self._attached = False
        self._commits = 0  # by the attached engine
        self._left_on_purpose = False
        self._stopping = False
        self._received = bytearray()
        # Reused, since a new one for each read leaves the heap in holes among the lasting notes.
        self._buffer = memoryview(bytearray(2**18))
        self._told: list[Message] = []
        self._unsent = bytearray()

    def run(self) -> NoReturn:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # the shell left it ignored, for agents too
        self._loop.watch(woken, lambda: self._on_signals(os.read(woken, 4096)))
        self._loop.watch(self._door.fileno(), self._accept)
        self._loop.later(_LOOK_SECONDS, self._look)
        self._loop.later(own_files.LOOK_SECONDS, self._mend)
        self._trim()
        while True:
            self._loop.step()
            if self._told:
                self._unsent += frames.encode(self._told)
                self._told.clear()
                self._send()

    # The engine's messages

    def on_attach(self, keeping: int, stored: int, successor: dict[str, Any]) -> None:
        if keeping != paths.KEEPING:
            self.on_quit()
        if self._prepared and self._prepared[0] == stored:
            self.on_apply(True)
        if self._stored != stored:
            self._notes.clear()
        self._prepared, self._stored = None, stored
        self._attached, self._left_on_purpose, self._commits = True, False, 0
        self._restarts.engine_came(successor["python"], successor["env"], successor["delay"])
        places = {name: kept.attach() for name, kept in self._kept.items()}
        self._told.insert(0, ("attached", os.getpid(), self._notes.copy(), places))

    def on_prepare(self, number: int, messages: list[Message]) -> None:
        self._prepared = number, messages

    def on_apply(self, stored: bool) -> None:
        """A cancel or a no must reach its agent even when the disk fails."""
        if self._prepared:
            (number, messages), self._prepared = self._prepared, None
            self._stored = number if stored else None
            self._commits += 1
            self._handle(messages)

    def on_note(self, subject: str, notes: Notes | None) -> None:
        if notes is None:
            self._notes.pop(subject, None)
        else:
            self._notes[subject] = self._notes.get(subject, {}) | notes

    def on_spawn(self, name: str, argv: list[str], cwd: str, env: dict[str, str]) -> None:
        try:
            self._kept[name] = Kept(name, pipes.spawn(argv, cwd, env), self._loop, self._tell)
        except pipes.StartError as error:
            self._tell(("refused", name, str(error)))

    def on_forget(self, name: str) -> None:
        if kept := self._kept.pop(name, None):
            kept.kill()
            self._killed.append(kept.process)

    def on_leave(self) -> None:
        self._left_on_purpose = True

    def on_stopping(self) -> None:
        """However the engine ends from here on, it was meant to."""
        self._stopping = True

    def on_quit(self) -> NoReturn:
        for kept in self._kept.values():
            kept.kill()
        self._files.remove_socket()
        self._files.release()  # ahead of the link, whose end tells the engine that we have gone
        os._exit(0)

    def _handle(self, messages: list[Message]) -> None:
        for verb, *arguments in messages:
            if verb not in _FOR_A_PROGRAM:
                getattr(self, f"on_{verb}")(*arguments)
            elif kept := self._kept.get(arguments[0]):
                getattr(kept, verb)(*arguments[1:])

    # The link

    def _accept(self) -> None:
        link = self._door.accept()[0]
        pid, uid = dial.peer_credentials(link)
        # We start whatever the link asks for, so only the engine gets one. 0 is a lock with no pid.
        if uid != os.getuid() or dial.lock_holder(paths.lock_path(self._home)) not in (pid, 0):
            link.close()
            return
        link.setblocking(False)
        self._link = link
        self._loop.watch(self._door.fileno())  # the next engine waits until this one is all read
        self._loop.watch(link.fileno(), self._receive)

    def _receive(self) -> None:
        assert self._link
        try:
            data = self._buffer[: self._link.recv_into(self._buffer)]
        except BlockingIOError:
            return
        except OSError:
            data = self._buffer[:0]
        if data:
            self._received += data
            self._handle(frames.take(self._received))
            return
        if self._stopping:
            self.on_quit()
        self._loop.watch(self._link.fileno())
        self._link.close()
        self._link = None
        for unfinished in (self._received, self._told, self._unsent):
            unfinished.clear()
        self._loop.watch(self._door.fileno(), self._accept)
        if self._attached:
            self._attached = False
            for kept in self._kept.values():
                kept.detach()
            self._restarts.engine_left(self._commits, on_purpose=self._left_on_purpose)
            self._look()

    def _tell(self, message: Message) -> None:
        if self._attached:
            self._told.append(message)

    def _send(self) -> None:
        assert self._link
        try:
            del self._unsent[: self._link.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # the engine has died, and what it sent before is still to be read
            self._unsent.clear()
        self._loop.watch(self._link.fileno(), self._receive, self._send if self._unsent else None)

    def _look(self) -> None:
        if self._attached:
            return
        if self._files.is_at_home and (self._files.is_in_place or self._problems):
            self._restarts.look()
        idle = not (self._link or self._kept or self._restarts.is_trying)
        if idle or not self._files.is_at_home:  # in which case no engine could find us again
            self.on_quit()
        self._loop.later(_LOOK_SECONDS, self._look)

    def _mend(self) -> None:
        problems, self._problems = self._problems, self._files.mend(self._replace_door)
        if problems or self._problems:
            self._tell(("problems", self._problems))
        self._loop.later(own_files.LOOK_SECONDS, self._mend)

    def _trim(self) -> None:
        heap.trim()
        self._loop.later(_TRIM_SECONDS, self._trim)

    def _replace_door(self, door: socket.socket) -> None:
        self._loop.watch(self._door.fileno())
        self._door.close()
        self._door = door
        if self._link is None:
            self._loop.watch(door.fileno(), self._accept)

    def _on_signals(self, numbers: bytes) -> None:
        if set(numbers) != {signal.SIGCHLD}:
            self.on_quit()
        for kept in self._kept.values():
            kept.reap()
        self._killed = [process for process in self._killed if process.poll() is None]
