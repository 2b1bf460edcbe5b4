"""A TCP proxy on loopback that is slow, stalls and drops, as a real link does."""

import queue
import socket
import threading
import time
from contextlib import suppress

SLOW = {"bits_per_second": 1_000_000, "round_trip": 0.15}

_PACKET = 1400


class Link:
    """Its buffers have no limit, like sshd's and a router's, so a sender is never held back."""

    def __init__(self, target, bits_per_second=float("inf"), round_trip=0.0):
        self.bits_per_second, self.round_trip = bits_per_second, round_trip
        self.received = 0  # bytes from the box
        self.worst_backlog = 0.0  # the longest that a packet has queued, in seconds
        self._target = target
        self._flowing = threading.Event()
        self._flowing.set()
        self._last_key_to_come = False
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _in_background(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()

    @property
    def stalled(self):
        return not self._flowing.is_set()

    def stall(self, *, after_next_key=False):
        """Carry nothing, and tell neither end."""
        self._last_key_to_come = after_next_key
        if not after_next_key:
            self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def cut(self):
        """Drop the connections so far. New ones can be made."""
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
        self.resume()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    packets = queue.SimpleQueue()
                    _in_background(self._take, source, packets, source is far)
                    _in_background(self._deliver, packets, sink, source is far)

    def _take(self, source, packets, from_box):
        free_at = 0.0
        with suppress(OSError):
            while packet := source.recv(_PACKET):
                now = time.monotonic()
                self.received += len(packet) * from_box
                self.worst_backlog = max(self.worst_backlog, free_at - now)
                free_at = max(free_at, now) + len(packet) * 8 / self.bits_per_second
                packets.put((free_at + self.round_trip / 2, packet))
        packets.put(None)

    def _deliver(self, packets, sink, from_box):
        with suppress(OSError):
            while timed := packets.get():
                due, packet = timed
                if (early := due - time.monotonic()) > 0:
                    time.sleep(early)
                self._flowing.wait()
                sink.sendall(packet)
                if self._last_key_to_come and not from_box:
                    self.stall()
            sink.shutdown(socket.SHUT_WR)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()
