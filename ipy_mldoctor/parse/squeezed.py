"""Divides what was squeezed into one line: by `repr`, JSON, a paste that lost its line ends, or a second writer."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ipy_mldoctor.parse import errors

_FRAME = r'File "[^"]{1,1000}", line \d+(?:,? in [\w.<>]+)?'
_HEADING = r"Traceback \(most recent call last\):|(?:During handling of t|T)he above exception[\w, ]{1,60}:"
_RULE = r"={20,200}|-{20,200}"
_LABEL = r"\[rank\d+\]:|\([\w.]+ pid=\d+[^()]{0,60}\)"
_LOG_RECORD = r"\[?[IWEF]\d{4} \d\d:|\[[IWEF] \w+\.|(?:INFO|WARNING|ERROR):\w"
_FIELD_OF_TORCHRUN = r"(?:time|host|rank|exitcode|traceback) +: |error_file: |\[\d+\]: +time"
_ERROR = r"[\w.]{0,200}(?:Error|Exception): "

_ANY_FRAME = re.compile(_FRAME)
_MORE_THAN_A_FRAME = re.compile(r"Error|Exception|Traceback \(|raise ")
_ESCAPED_FRAME = re.compile(r"\\n(?:[^\\]{0,80} )?  File ")
_WHOLE_LINE = re.compile(rf"(?:^| )((?:(?:{_LABEL}) +){{0,3}}(?:{_FRAME}|{_HEADING}|{_RULE}))(?= |$)")
_LINE_START = re.compile(rf" (?={_FIELD_OF_TORCHRUN})|(?<!\]:) (?={_LABEL}|{_LOG_RECORD})")
_UNDER_THE_SOURCE = re.compile(rf" (?={_ERROR})|(?<=\() (?=\w+\.[\w.]+: )")
_ONLY_LABELS = re.compile(rf"(?:(?:{_LABEL}) *)+")
# Slurm writes into the job's file wherever the job has stopped, even in the middle of a line.
_BEFORE_SLURM = re.compile(r"(?<=[\w.])(?=slurmstepd[\w.-]{0,80}: error: )")


def divided(text: str) -> str:
    """With a carriage return for each lost line end, so that the log's lines keep their numbers."""
    if "slurmstepd" in text:
        text = _BEFORE_SLURM.sub("\r", text)
    if "File " not in text or not _MORE_THAN_A_FRAME.search(text):
        return text
    if _ESCAPED_FRAME.search(text):
        return text.replace("\\n", "\r").replace('\\"', '"').replace("\\'", "'")
    first = _ANY_FRAME.search(text)
    if not first:
        return text
    lead = text[: first.start()]
    if errors.quoted_error(lead) or _LINE_START.search(lead):
        return "\r".join(_lines_in(text))
    # A logger's header stays with the stack, since its level says whether the error was handled.
    return "\r".join([text[: first.end()], *_lines_in(text[first.end() :])])


def _lines_in(text: str) -> Iterator[str]:
    for part in _WHOLE_LINE.split(text):
        for piece in _LINE_START.split(part):
            source, *below = _UNDER_THE_SOURCE.split(piece.strip())
            if below and _ONLY_LABELS.fullmatch(source):
                source = f"{source} {below.pop(0)}"
            yield from filter(None, [source.rstrip(" ^~"), *below])
