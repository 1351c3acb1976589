"""Linux's count of out-of-memory kills, which is the only trace that such a kill leaves for an ordinary user."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path

WHOLE_MACHINE = "/proc/vmstat"
_CGROUPS = "/sys/fs/cgroup"


class KillCounter:
    """Keeps its file open, since it is read before every cell. Without a readable file it reads None."""

    def __init__(self, path: str | None) -> None:
        self.path = path
        self._file: io.FileIO | None = None
        with contextlib.suppress(OSError):
            self._file = io.FileIO(path) if path else None

    @classmethod
    def nearest(cls) -> KillCounter:
        """That of the smallest group of processes that holds this one."""
        for counter in map(cls, _candidates()):
            if counter.read() is not None:
                return counter
            counter.close()
        return cls(None)

    def read(self) -> int | None:
        try:
            text = os.pread(self._file.fileno(), 1 << 14, 0) if self._file else b""
            return int(text.partition(b"oom_kill ")[2].partition(b"\n")[0])
        except (OSError, ValueError):
            return None

    def close(self) -> None:
        if self._file:
            self._file.close()


def read_limit(counter: str) -> int | None:
    """The memory limit, in bytes, of the cgroup that `counter` belongs to."""
    for name in ("memory.max", "memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limit = int(Path(counter).with_name(name).read_text())
            return limit if limit < 1 << 60 else None  # cgroup v1 writes "no limit" as a huge number
    return None


def _candidates() -> Iterator[str]:
    try:
        memberships = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return
    for _, controllers, group in memberships:
        # A container may see only its own cgroup, mounted at the top.
        for folder in (group.rstrip("/"), ""):
            if "memory" in controllers.split(","):
                yield f"{_CGROUPS}/memory{folder}/memory.oom_control"
            elif not controllers:
                yield f"{_CGROUPS}{folder}/memory.events"
    yield WHOLE_MACHINE
