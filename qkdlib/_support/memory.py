"""How much memory a job may take, and the refusal of one that needs more."""

import ctypes
import functools
import math
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from pathlib import Path

import psutil

COMPILER_BYTES = 350_000_000  # about what XLA needs to compile a training step of any size
GROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_assumed: ContextVar[float | None] = ContextVar("room", default=None)


class TooLarge(ValueError):
    """A job would not fit in memory."""


def fits_in_memory(size: int, job: str, settings: str) -> None:
    """Refuse a job of more bytes than there is room for, and name the settings to lower."""
    if size > (present := room()):
        raise TooLarge(
            f"{job} needs about {Decimal(size) / 10**9:.3g} GB, and there is room for "
            f"{max(present, 0) / 1e9:.3g} GB. Lower {settings}."
        )


def room() -> float:
    """The machine's memory in bytes, or what is left under a container's limit or `ulimit`'s, if less."""
    if (assumed := _assumed.get()) is not None:
        return assumed
    rooms = [psutil.virtual_memory().total]
    for limit, statistics, key in _containers():
        used = dict(line.split() for line in statistics.read_text().splitlines()).get(key, 0)
        rooms.append(limit - int(used))  # cached files give way, so they do not count
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        for kind, used in (psutil.RLIMIT_AS, "vms"), (psutil.RLIMIT_DATA, "data"):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                rooms.append(limit - getattr(process.memory_info(), used))
    return min(rooms)


@contextmanager
def assuming_room(size: float = math.inf) -> Iterator[None]:
    """Judge jobs by a limit that this process cannot see: a cluster's, or its worker's."""
    token = _assumed.set(size)
    try:
        yield
    finally:
        _assumed.reset(token)


def release_memory() -> None:
    """Hand freed memory back to the system: glibc would keep some 0.3 GB of it after each compilation."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


@functools.cache
def _containers() -> list[tuple[int, Path, str]]:
    """Each limit of Linux's control groups on this process, with the file and the line of its use."""
    versions = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
    found = []
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller in versions:
            name, key = versions[controller]
            for path in Path(group), *Path(group).parents:  # a container sees its own group at the root
                file = GROUPS / controller / path.relative_to("/") / name
                if file.is_file() and (limit := file.read_text().strip()).isdecimal():
                    found.append((int(limit), file.with_name("memory.stat"), key))
    return found
