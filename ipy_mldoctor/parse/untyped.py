"""The lines of a short paste, each read as the message of an error that has lost its type and its stack."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ipy_mldoctor.model.event import Event, Finality
from ipy_mldoctor.parse import errors, frames, statements, survival
from ipy_mldoctor.parse.lines import Line, clean, writer_of

MOST_BYTES = 8000
# A longer text is a log, in which a line alone means little unless it is called a failure. Stacks do not count.
_MOST_LINES = 15
_CALLED_A_FAILURE = re.compile(r"(?i)\bfailed\b[^:]{0,80}\berror: ")
_FEWEST_WORDS = 3


def messages_in(source: str, text: bytes) -> list[Event]:
    """Empty if the work went on. A warning, or an error that was handled, is `incidental`."""
    lines = _with_whole_warnings(_outside_stacks(text))
    said = [line for _, line in lines]
    has_gone_on = survival.says_finished(said) or any(survival.shows_progress(line.text) for line in said)
    if has_gone_on:
        return []
    nearby = tuple(line.text for line in said)
    events = []
    for (number, line), above in zip(lines, [Line(""), *said], strict=False):
        if len(lines) > _MOST_LINES and not _CALLED_A_FAILURE.search(line.text):
            continue
        is_announced = above.text.endswith(":") and survival.is_warning(above)
        is_warning = is_announced or survival.is_warning(line)
        is_harmless = is_warning or statements.sounds_handled(line.text.strip())
        if len(line.text.split()) >= _FEWEST_WORDS:
            events.append(_as_event(source, number, line, nearby, "incidental" if is_harmless else "plain"))
    return events


def _outside_stacks(text: bytes) -> Iterator[tuple[int, Line]]:
    follows_frame = False
    for number, raw in enumerate(text.split(b"\n"), 1):
        line = clean(raw)[-1]
        is_frame = frames.python_frame(line.text) is not None
        is_code = follows_frame or survival.is_source_code(line.text, quotes_error=False)
        if line.text.strip(" ^~") and not (is_frame or is_code):
            yield number, line
        follows_frame = is_frame


def _with_whole_warnings(lines: Iterable[tuple[int, Line]]) -> list[tuple[int, Line]]:
    """The indented lines under a warning are a part of it."""
    whole: list[tuple[int, Line]] = []
    for number, line in lines:
        if whole and line.text.startswith("  ") and _announces_more(whole[-1][1]):
            first, warning = whole.pop()
            whole.append((first, replace(warning, text=f"{warning.text}\n{line.text}")))
        else:
            whole.append((number, line))
    return whole


def _announces_more(line: Line) -> bool:
    """Whether it is a warning that goes on below."""
    return line.text.partition("\n")[0].endswith(":") and survival.is_warning(line)


def _as_event(source: str, number: int, line: Line, nearby: tuple[str, ...], finality: Finality) -> Event:
    text = line.text.strip()
    typed = errors.implied_error(text)
    return Event(
        "line",
        *(typed or ("", text)),
        source=source,
        line=number,
        text=text,
        writer=writer_of(line.stream),
        nearby=nearby,
        finality=finality,
        statement="last word",
    )
