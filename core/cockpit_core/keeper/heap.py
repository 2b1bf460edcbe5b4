"""Return freed memory to the system. By itself glibc returns only the top of its heap."""

import ctypes

_M_ARENA_MAX = -8

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def share_one_heap() -> None:
    """Call before any thread starts: glibc gives each a heap of its own, and trims those badly."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)


def trim() -> None:
    if _IS_GLIBC:
        _libc.malloc_trim(0)
