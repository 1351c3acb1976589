"""Where a running process stands, and how the ranks of an ended job left."""

from __future__ import annotations

from dataclasses import dataclass

from ipy_mldoctor.model.event import Frame
from ipy_mldoctor.model.source import Writer


@dataclass(frozen=True)
class Stack:
    writer: Writer
    frames: tuple[Frame, ...]  # outermost first


@dataclass(frozen=True)
class Roll:
    """What torchrun's output tells of the ranks on its node, beside the failures that it lists."""

    first_rank: int | None = None  # None without a table, or with those of several nodes
    has_several: bool = False
    # Older releases list no rank that the launcher stopped, and none lists one that still exited with status 0.
    has_unlisted_stops: bool = False
