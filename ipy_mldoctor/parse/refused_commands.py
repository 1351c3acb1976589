"""A command that never got to its work: the shell could not start it, or it rejected its arguments."""

from __future__ import annotations

import re

from ipy_mldoctor.parse.draft import Draft, Page
from ipy_mldoctor.parse.lines import Line

_OF_WINDOWS = (
    *(" is not recognized as an internal or external", " 不是内部或外部命令"),
    *(" is not recognized as the name of a cmdlet", "项识别为 cmdlet"),
)
LITERALS = (
    *(": error: ", "Error: ", "command not found", "can't open file", ": No module named", ": line "),
    *(": not found", ": ./", ": bad interpreter: "),
    *_OF_WINDOWS,
)
# A script goes on after a command that could not be started, so this error counts only as its last word.
SHELL_ERROR = "ShellError"

_ARGPARSE = re.compile(r"(?!srun|slurmstepd)[\w./ -]{1,200}: error: ")
_USAGE = re.compile(rb"[Uu]sage: | \[--?\w|--help' for help")
_INTERPRETER = re.compile(r"\S{0,300}python[\d.]*(?:\.exe)?: (?:can't open file|No module named|Error while finding)")
_SHELL = re.compile(
    r"\S{1,300}: (?:line \d+: )?\S{1,300}: command not found$"
    r"|\S{1,300}: line \d+: \S{1,300}: (?:No such file or directory|Permission denied)$"
    r"|\S{0,300}sh: (?:\d+: )?\./\S{1,300}: (?:No such file or directory|Permission denied)$"
    r"|\S{0,300}(?:sh|slurm_script): \d+: \S{1,300}: not found$|zsh(?::\d+)?: command not found: \S{1,300}$"
    r"|\S{1,300}: (?:line \d+: )?\S{1,300}: /\S{1,300}: bad interpreter: "
    rf"|(?:'|\S{{1,300}} ?: (?:The term )?)\S{{1,300}}(?:{'|'.join(_OF_WINDOWS)})"
)


def is_shell_error(text: str) -> bool:
    return bool(_SHELL.match(text.strip()))


def refusal_in(line: Line, page: Page) -> Draft | None:
    text = line.text.strip()
    if is_shell_error(text):
        return page.start_draft("exception", SHELL_ERROR, text, line)
    if not (_INTERPRETER.match(text) or _ARGPARSE.match(text) or text.startswith("Error: ")):
        return None
    draft = page.start_draft("exception", "UsageError", text.removeprefix("Error: "), line)
    draft.finality = "uncaught"
    # Compilers and loggers write "error:" too; argparse and Click print their usage first.
    is_usage = _USAGE.search(draft.before[-600:]) or re.search("error: (?:unrecognized|the following) arguments", text)
    return draft if is_usage or _INTERPRETER.match(text) else None
