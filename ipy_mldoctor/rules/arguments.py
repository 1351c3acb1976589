"""Finds a script's own arguments in the command that failed, so that a fix which runs it again can keep them."""

from __future__ import annotations

import re
from pathlib import PurePath

_LONGEST = 2000
# The shell expands and runs nothing in such a word, so it can be given back as it was typed.
_PLAIN_WORD = r"""(?:[\w./=:,@%+-]|'[^']*'|"[^"$`\\!]*")+(?=[\s|&;]|$)"""
_END_OF_COMMAND = r"(?= *(?:$|[|&;<#\n]|\d?>))"


def arguments_of(script: str, command: str) -> str:
    """Each with the space before it. Empty unless all are plain, since some of them would make another job."""
    command = re.sub(r"[ \t]*\\\n[ \t]*", " ", command)
    name = re.escape(PurePath(script).name)
    mention = re.search(rf"(?<![^\s/]){name}(?=[\s|&;]|$)", command)
    found = mention and re.match(rf"(?: +{_PLAIN_WORD})*{_END_OF_COMMAND}", command[mention.end() :])
    return found[0] if found and found[0].isprintable() and len(found[0]) <= _LONGEST else ""
