"""Turns a live exception into the text that Python would print, within bounds and without `repr` of a user's object."""

from __future__ import annotations

import linecache
import subprocess
import traceback
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

from ipy_mldoctor.evidence import torchrun
from ipy_mldoctor.model.source import Source, Writer

# Each is kept from both ends of what is too long.
CHAIN_ENDS = 10
FRAME_ENDS = 60
MESSAGE_ENDS = 250_000
CAPTURED_ENDS = 2_000_000
MAX_MEMBERS = 64

_CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
_HANDLED = "\nDuring handling of the above exception, another exception occurred:\n\n"
_PLAIN = (str, bytes, int, float, bool, type(None))

T = TypeVar("T")


def read_exception(error: BaseException) -> list[Source]:
    """The traceback, after the evidence that the exception carries: captured output, workers' errors, error files."""
    sources: list[Source] = []
    waiting = [(error, Writer())]
    seen: set[int] = set()
    while waiting and len(seen) < MAX_MEMBERS:
        current, writer = waiting.pop(0)
        if id(current) in seen:
            continue
        seen.add(id(current))
        chain = _chain(current)
        notes: list[str] = []
        text = "".join(joint + _format(link, notes) for link, joint in _both_ends(chain, CHAIN_ENDS, notes, "errors"))
        # A member did not end the run alone, so it must not silence the others.
        own = Source.of_text("traceback", text, writer=writer, fatal=current is error, notes=tuple(notes))
        for link, _ in chain:
            waiting += [(member, its_writer.completed_by(writer)) for member, its_writer in _members(link)]
            if isinstance(link, subprocess.CalledProcessError | subprocess.TimeoutExpired):
                sources += read_captured(link)
            elif _is_a(link, "ChildFailedError"):
                sources += torchrun.read_run([own])
        if not _is_a(current, "BaseExceptionGroup"):  # which only says that its members failed
            sources.append(own)
    if waiting:
        note = f"Only the first {MAX_MEMBERS} errors of the group were read."
        sources.append(Source.of_note(note))
    return sources


def read_captured(process: Any) -> list[Source]:
    """What `subprocess` captured of a process, from its result or its exception."""
    sources = []
    for stream in ("stdout", "stderr"):
        captured = getattr(process, stream, None)
        if type(captured) in (str, bytes) and captured:
            notes: list[str] = []
            text = _shorten(captured, CAPTURED_ENDS, notes)
            sources.append(Source.of_text(f"captured {stream}", text, notes=tuple(notes)))
    return sources


def _chain(error: BaseException) -> list[tuple[BaseException, str]]:
    """The earliest error first, each with the sentence that joins it to the one before."""
    links: dict[int, tuple[BaseException, str]] = {}
    current: BaseException | None = error
    while current is not None and id(current) not in links:
        earlier, joint = current.__cause__, _CAUSED
        if earlier is None and not current.__suppress_context__:
            earlier, joint = current.__context__, _HANDLED
        links[id(current)] = (current, joint if earlier is not None and id(earlier) not in links else "")
        current = earlier
    return list(links.values())[::-1]


def _members(error: BaseException) -> list[tuple[BaseException, Writer]]:
    if _is_a(error, "BaseExceptionGroup"):
        return [(member, Writer()) for member in getattr(error, "exceptions", ())]
    # Ray Train's errors by rank, whole. Its own message has their stacks, but cut short and folded together.
    failures = vars(error).get("worker_failures")
    return [
        (member, Writer(rank=rank))
        for rank, member in (failures.items() if type(failures) is dict else ())
        if type(rank) is int and isinstance(member, BaseException)
    ]


def _format(error: BaseException, notes: list[str]) -> str:
    kind = type(error)
    name = (
        kind.__qualname__ if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}.{kind.__qualname__}"
    )
    message = _shorten(_message(error), MESSAGE_ENDS, notes)
    added = vars(error).get("__notes__")
    remarks = [note[:MESSAGE_ENDS] for note in added[:CHAIN_ENDS] if type(note) is str] if type(added) is list else []
    lines = ["Traceback (most recent call last):", *_frames(error), f"{name}: {message}" if message else name]
    return "\n".join([*lines, *remarks]) + "\n"


def _frames(error: BaseException) -> Iterator[str]:
    frames = list(traceback.walk_tb(error.__traceback__))
    if frames and frames[0][0].f_globals.get("__name__") == "IPython.core.interactiveshell":
        del frames[0]
    for frame, line in _both_ends(frames, FRAME_ENDS, [], "frames"):
        yield f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
        if code := linecache.getline(frame.f_code.co_filename, line or 0).strip():
            yield f"    {code[:500]}"


def _message(error: BaseException, depth: int = 3) -> str:
    """A built-in `__str__` calls `repr` on the arguments, and a `repr` can crash the process."""
    built_in = type(type(error).__str__) is type(object.__str__)
    with suppress(Exception, SystemExit):
        if not built_in or isinstance(error, SyntaxError | UnicodeError) or all(map(_is_plain, error.args)):
            return str(error)
        return ", ".join(_describe(argument, depth) for argument in error.args[:CHAIN_ENDS])
    return "<exception str() failed>"


def _describe(argument: object, depth: int) -> str:
    if _is_plain(argument):
        return str(argument)
    if issubclass(type(argument), BaseException) and depth:
        return _message(argument, depth - 1)  # type: ignore[arg-type]
    return f"<{type(argument).__name__} object>"


def _is_plain(value: Any, depth: int = 3) -> bool:
    if type(value) is dict:
        value = list(value.items())
    if type(value) in (tuple, list):
        return depth > 0 and len(value) <= 10_000 and all(_is_plain(item, depth - 1) for item in value)
    return type(value) in _PLAIN


def _is_a(error: BaseException, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(error).__mro__)


def _both_ends(items: list[T], count: int, notes: list[str], what: str) -> list[T]:
    if len(items) <= 2 * count:
        return items
    notes.append(f"{len(items) - 2 * count:,} {what} in the middle of the chain were not read.")
    return items[:count] + items[-count:]


def _shorten(text: str | bytes, ends: int, notes: list[str]) -> str:
    parts = [text]
    if len(text) > 2 * ends:
        notes.append(f"{len(text) - 2 * ends:,} characters in the middle of a long text were not read.")
        parts = [text[:ends], text[-ends:]]
    return "\n".join(part.decode(errors="replace") if isinstance(part, bytes) else part for part in parts)
