"""Judges from the lines around an error whether its writer went on working."""

from __future__ import annotations

import re
from functools import lru_cache

from ipy_mldoctor.model.event import Finality
from ipy_mldoctor.parse.draft import Draft
from ipy_mldoctor.parse.lines import Line
from ipy_mldoctor.parse.refused_commands import SHELL_ERROR, is_shell_error

_PROGRESS = re.compile(
    r"(?i)\b(?:step|epoch|iter(?:ation)?|batch|update|episode)s?\W{1,3}\d|(?:loss|reward|accuracy|throughput)\W{1,4}\d"
    r"|\b200 OK\b"
)
_FINISHED = re.compile(
    r"(?i)\b(?:training|job|run|evaluation|inference)(?: '\S+')?(?: has| is)? (?:completed?|finished|succeeded|done)\b"
    r"(?! (?:with|after)\b.{0,40}(?:error|fail|status [1-9]|code [1-9]))"
    r"|\b(?:finished|completed) (?:training|successfully)|'train_runtime'|^(?:all )?done[.!]?$"
)
_CARRIES_ON = re.compile(r"(?i)\b(?:retrying|will retry|skipping|falling back|ignoring|continuing)\b")
# An error may name a level (NCCL_DEBUG=WARN), or add a warning after a sentence of its own.
_WARNING = re.compile(
    r"Warning:(?: |$)|(?<!DEBUG=)(?<![a-z]{2}\. )\bWARN(?:ING)?\b"
    r"|\bNCCL INFO\b|\bDEBUG\b|^\W*(?i:warning|note|hint|tip)\b|^If you (?:get|see|encounter)\b"
)
_STATEMENT_OF_CODE = re.compile(
    r"\s*(?:-+> *)?(?:\d+ +)?(?:raise \w|warnings\.warn\(|print\(|logg(?:er|ing)\.\w+\(|assert "
    r"|(?:if|elif|except) .*:$)"
    r"|\s*(?:-+> *\d+ |│ +(?:❱ +)?\d+ )|\s+\d+ {5,}(?:f?[\"']|#|[\w.]+ = |return )"
)
_GLUED_TO_ITS_ERROR = re.compile(r"\s*assert [^\"'#]* AssertionError: ")
# A message may begin with a quoted name too, as in "'Net' object has no attribute".
_STRING = re.compile(r"""\s*(?!["']\w+["'] (?:object |not implemented |is not [a-z]))f?["']""")
_ALL_ANSWERED = re.compile(r"Processed prompts: 100%")

# A dying process still flushes its buffered output, which can put this many lines of progress after its traceback.
_FLUSHED_LINES = 250
_ENOUGH_PROGRESS = 3
_LAST_WORDS = 3


def is_source_code(text: str, *, quotes_error: bool) -> bool:
    """An error in quotation marks may be a field of JSON, and so have happened."""
    if _GLUED_TO_ITS_ERROR.match(text):
        return False
    return bool(_STATEMENT_OF_CODE.match(text) or (not quotes_error and _STRING.match(text)))


def shows_progress(text: str) -> bool:
    return bool(_PROGRESS.search(text))


def is_warning(line: Line) -> bool:
    return line.level in ("W", "I", "D") or bool(_WARNING.search(line.text[:400]) or _CARRIES_ON.search(line.text))


def says_finished(lines: list[Line]) -> bool:
    """Whether the last word on the job's state in these lines is that it is done."""
    states = (bool(_FINISHED.search(line.text)) for line in reversed(lines) if _tells_state(line))
    return next(states, False)


def has_finished(before: list[Line]) -> bool:
    """Whether the work was done before an error. A batch of prompts that vLLM has answered may be all of it."""
    last = next((line for line in reversed(before) if _tells_state(line)), None)
    return says_finished(before) or bool(last and _ALL_ANSWERED.search(last.bar))


def finality_of(draft: Draft, before: list[Line], after: list[Line], quiet_lines: int, last: bool) -> Finality:
    """`quiet_lines` pass before the text's next error, or before its end if this is the `last` one."""
    finality = draft.finality
    if finality == "final" or draft.kind in ("crash", "exit"):
        return finality
    if draft.type == SHELL_ERROR:
        return "doubtful" if _is_last_word(after, quiet_lines) else "incidental"
    after = after[:quiet_lines]
    own = [line for line in after if line.stream == draft.line.stream or not draft.line.stream]
    progress = sum(bool(line.bar or _PROGRESS.search(line.text)) for line in own)
    finished = last and says_finished(after)
    if finality == "incidental":
        return "survived" if progress >= _ENOUGH_PROGRESS or finished else finality
    announced = any(_CARRIES_ON.search(line.text) for line in (*own[:3], *before[-2 * len(draft.frames) - 3 :][:3]))
    if announced and (progress or finished):
        return "survived"
    if draft.from_worker:
        return finality
    if finality == "uncaught":
        if progress < _ENOUGH_PROGRESS:
            return finality
        return "survived" if quiet_lines > _FLUSHED_LINES or finished else "doubtful"
    if finished or (progress >= _ENOUGH_PROGRESS and (last or quiet_lines > _FLUSHED_LINES // 5)):
        return "survived"
    return "doubtful" if progress >= _ENOUGH_PROGRESS else finality


def _is_last_word(after: list[Line], quiet_lines: int) -> bool:
    """Another complaint of the shell's is no sign of the end: a start-up file may have several in a row."""
    if any(is_shell_error(line.text) for line in after[quiet_lines - 1 : quiet_lines]):
        quiet_lines = sum(bool(line.text) and not is_shell_error(line.text) for line in after)
    return quiet_lines <= _LAST_WORDS


def _tells_state(line: Line) -> bool:
    return bool(line.bar) or _names_state(line.text)


@lru_cache(maxsize=256)  # many ranks print the same lines
def _names_state(text: str) -> bool:
    return bool(_FINISHED.search(text) or _PROGRESS.search(text))
