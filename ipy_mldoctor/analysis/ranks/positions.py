"""Who stood where: equal ranks folded, and the odd ones first."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ipy_mldoctor.analysis.ranks import source
from ipy_mldoctor.analysis.ranks.collectives import BACKWARD, FORWARD, Wait, failed_wait_in, wait_in
from ipy_mldoctor.model.command import Command, nested_commands_in
from ipy_mldoctor.model.event import Event, Frame, Stand
from ipy_mldoctor.model.report import RankRow
from ipy_mldoctor.model.source import Circumstances
from ipy_mldoctor.model.stack import Roll
from ipy_mldoctor.model.waiting import has_lost_a_peer, has_waited

# died: it ended badly and printed no stack. stopped: the launcher ended it. busy: it was neither waiting nor failing.
State = Literal["failed", "died", "busy", "waiting", "ended", "stopped"]

ENDED = "ended normally, with no error"
_STOPPED = "stopped by the launcher"
_METHOD = re.compile(r"\.(?!item|cpu|tolist|numpy|format|append|info)(\w+)\(")
_TRAIN_RANKS = re.compile(r"\[Rank ([\d, ]+) Error Snippet")
_MOST_ROWS = 8
_MOST_NAMED = 8
_MOST_ON_A_NODE = 1024


@dataclass(frozen=True)
class Position:
    ranks: frozenset[int]
    state: State
    doing: str
    frames: tuple[Frame, ...] = ()
    wait: Wait | None = None

    @property
    def own_frames(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.is_users]

    @property
    def is_telling(self) -> bool:
        """That the launcher stopped the others is no news."""
        return self.state != "stopped"


def of_events(
    root: Event, events: Sequence[Event], roll: Roll, circumstances: Circumstances, stopped: Sequence[Stand]
) -> list[Position]:
    """A rank stands where the root has it, or else where it first failed, or where the recorder saw it `stopped`."""
    current = [e for e in events if not e.is_of_earlier_run and e.finality not in ("survived", "incidental")]
    exits = sorted((event for event in current if event.kind == "exit"), key=lambda event: event.terminated)
    printed = [event for event in (root, *current) if event.kind != "line" or has_waited(event)]
    found = [_of_error(event, stand) for event in printed for stand in event.stands]
    # Beside a rank that failed by itself, one that was at work is only a bystander.
    is_awaited = has_waited(root) and not has_lost_a_peer(root)
    found += (one for one in map(_of_stack, stopped) if one.wait or (is_awaited and one.own_frames))
    found += map(_of_exit, exits)
    unlisted = _unlisted(exits, roll, circumstances)
    if not roll.has_unlisted_stops:
        found.append(Position(unlisted, "ended", ENDED))
    elif len(unlisted) == 1 and _asked_count(circumstances):  # the launcher's signal can only have gone to this one
        found.append(Position(unlisted, "stopped", _STOPPED))
    return _with_unnamed(_folded(found), root, circumstances)


def _with_unnamed(found: list[Position], root: Event, circumstances: Circumstances) -> list[Position]:
    """`mp.spawn` and Ray Train stop the other ranks without naming them."""
    if len(found) != 1 or not found[0].own_frames:
        return found
    (named,) = found
    frame, around = named.own_frames[0], "\n".join(event.message for event in root.outer)
    # Ray Train lists every rank that has failed. `mp.spawn` reports one, so its error may well be all ranks'.
    if _TRAIN_RANKS.findall(around) == list(map(str, named.ranks)):
        count = source.stated_count(frame, "num_workers", "ScalingConfig")
    elif named.wait and circumstances.facts.get("launcher") == "spawn":
        count = source.stated_count(frame, "nprocs", "spawn", "start_processes")
    else:
        return found
    others = frozenset(range(min(max(count, *named.ranks), _MOST_ON_A_NODE))) - named.ranks
    if named.wait and (not count or (len(others) > 1 and has_lost_a_peer(root))):  # which of them left is not known
        others = frozenset()
    return [named, Position(others, "stopped", _STOPPED)] if others or named.wait else found


def of_stands(stands: Iterable[Stand]) -> list[Position]:
    """Of a running job, in which a rank without frames has ended."""
    return _folded(map(_of_stack, stands))


def table(positions: Sequence[Position]) -> tuple[RankRow, ...]:
    rows = []
    for position in (position for position in positions[:_MOST_ROWS] if position.ranks):
        own = position.own_frames
        rows.append(RankRow(tuple(sorted(position.ranks)), source.located(own[-1]) if own else None, position.doing))
    if rest := ranks_of(positions[_MOST_ROWS:]):
        rows.append(RankRow(tuple(sorted(rest)), None, "elsewhere"))
    return tuple(rows)


def ranks_of(positions: Iterable[Position]) -> frozenset[int]:
    return frozenset(rank for position in positions for rank in position.ranks)


def who(ranks: frozenset[int]) -> str:
    """Such as "rank 1" or "ranks 0, 2"."""
    if not ranks:
        return "another rank"
    named = ", ".join(map(str, sorted(ranks)[:_MOST_NAMED]))
    more = f" and {len(ranks) - _MOST_NAMED} more" if len(ranks) > _MOST_NAMED else ""
    return f"rank {named}" if len(ranks) == 1 else f"ranks {named}{more}"


def is_on_one_node(circumstances: Circumstances) -> bool:
    launch = _launch(circumstances)
    if launch is None:
        return _is_launched_in_kernel(circumstances) or circumstances.facts.get("launcher") == "spawn"
    return (launch.option("--nnodes") or launch.option("--num-machines") or "1") == "1"


def _of_error(event: Event, stand: Stand) -> Position:
    if has_waited(event):
        wait = Wait(stand.operation, "") if stand.operation else _as_called(failed_wait_in(stand.frames), stand)
        return Position(stand.ranks, "waiting", f"waited in {stand.operation or wait.words}", stand.frames, wait)
    if event.class_name == "KeyboardInterrupt":
        return Position(stand.ranks, "busy", "was interrupted", stand.frames)
    return Position(stand.ranks, "failed", f"failed with {event.class_name or 'an error'}", stand.frames)


def _of_exit(event: Event) -> Position:
    if event.terminated:
        return Position(event.ranks, "stopped", _STOPPED)
    how = "exited with an error" if event.type == "ExitCode" else f"ended by {event.type}"
    # A launcher's own line has only the local rank, and its table has the host too.
    return Position(event.ranks if event.writer.host else frozenset(), "died", how)


def _of_stack(stand: Stand) -> Position:
    if not stand.frames:
        return Position(stand.ranks, "ended", ENDED)
    if wait := wait_in(stand.frames):
        wait = _as_called(wait, stand)
        return Position(stand.ranks, "waiting", f"waiting in {wait.words}", stand.frames, wait)
    return Position(stand.ranks, "busy", f"in {stand.frames[-1].function}()", stand.frames)


def _as_called(wait: Wait, stand: Stand) -> Wait:
    """A decorator, such as that on a metric's `compute`, hides the name that the user's line calls."""
    own = [frame for frame in stand.frames if frame.is_users]
    if not own or wait.operation in (BACKWARD, FORWARD) or wait.entry in (wait.operation, "forward"):
        return wait
    line = source.located(own[-1]).code or ""
    methods = set(_METHOD.findall(line))
    return replace(wait, entry=methods.pop()) if len(methods) == 1 and f"{wait.entry}(" not in line else wait


def _unlisted(exits: Sequence[Event], roll: Roll, circumstances: Circumstances) -> frozenset[int]:
    """The ranks of the launcher's node that its table of failures leaves out."""
    listed = {rank for event in exits if event.writer.host for rank in event.ranks}
    in_kernel = _is_launched_in_kernel(circumstances)
    first = 0 if in_kernel and roll.first_rank is None else roll.first_rank
    if first is None or not (listed and any(event.blamed for event in exits)):
        return frozenset()
    at_least = max(max(listed) - first + 1, 2 if roll.has_several or in_kernel else 1)
    count = _asked_count(circumstances) or at_least
    return frozenset(range(first, first + min(count, _MOST_ON_A_NODE))) - listed


def _asked_count(circumstances: Circumstances) -> int | None:
    launch = _launch(circumstances)
    asked = launch and (launch.option("--nproc-per-node") or launch.option("--num-processes"))
    return int(asked) if asked and asked.isdecimal() and is_on_one_node(circumstances) else None


def _is_launched_in_kernel(circumstances: Circumstances) -> bool:
    return circumstances.notebook and circumstances.local and not circumstances.command


def _launch(circumstances: Circumstances) -> Command | None:
    return next((command for command in nested_commands_in(circumstances.command) if command.launcher), None)


def _folded(positions: Iterable[Position]) -> list[Position]:
    alike: dict[object, Position] = {}
    for position in _each_rank_once(positions):
        key = position.doing, tuple((frame.file, frame.line) for frame in position.own_frames)
        earlier = alike.get(key, position)
        alike[key] = replace(earlier, ranks=earlier.ranks | position.ranks)
    return sorted(alike.values(), key=oddness)


def _each_rank_once(positions: Iterable[Position]) -> Iterator[Position]:
    seen: set[int] = set()
    for position in positions:
        if new := position.ranks - seen:
            seen |= new
            yield replace(position, ranks=new)


def oddness(position: Position) -> tuple[bool, bool, bool, int, int]:
    is_at_fault = position.state in ("failed", "died", "busy")
    ranks = position.ranks  # none, if the launcher does not name them
    return not is_at_fault, not position.is_telling, not ranks, len(ranks), min(ranks, default=0)
