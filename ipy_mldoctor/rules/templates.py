"""Puts values into a rule's prose and snippets. In a snippet each is quoted for its place, so it stays data."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Mapping

from ipy_mldoctor.model.source import Value
from ipy_mldoctor.rules.arguments import arguments_of

_PLACEHOLDER = re.compile(
    r"(?<!\$)\{(?P<name>[a-z_]\w*)(?:(?P<bare>:bare)|(?P<run>:run))?(?:\|(?P<fallback>[^{}\n]*))?\}"
)
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.ASCII)
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?", re.ASCII)
_PYTHON_TOKENS = re.compile(r"\\.|'''|\"\"\"|['\"#\n]", re.DOTALL)
_SHELL_TOKENS = re.compile(r"\\.|['\"\n)]|\$\(|(?<!\S)#", re.DOTALL)
_LONGEST_VALUE = 400


class MissingValueError(LookupError):
    pass


def as_value(text: str) -> Value:
    """A number where that loses nothing of the text, so that a version such as 2.10 stays as it is."""
    if not _NUMBER.fullmatch(text):
        return text
    return _Figure(text) if "." in text else int(text)


class _Figure(float):
    """A decimal number that prints as the log printed it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def placeholders(template: str) -> dict[str, bool]:
    """Each name, and whether every use of it has a fallback."""
    uses = list(_PLACEHOLDER.finditer(template))
    return {use["name"]: all(u["fallback"] is not None for u in uses if u["name"] == use["name"]) for use in uses}


def fill(template: str, values: Mapping[str, Value], language: str = "prose", names: Collection[str] = ()) -> str:
    """Raises `MissingValueError`. Code has braces too, so in it only `names` and values are placeholders."""
    quote = _QUOTERS.get(language, lambda text, _: text)
    filled, done = "", 0
    for use in _PLACEHOLDER.finditer(template):
        name, fallback = use["name"], use["fallback"]
        if language != "prose" and name not in values and name not in names and fallback is None:
            continue
        filled += template[done : use.start()]
        done = use.end()
        text = _printed(values[name]) if name in values else None
        if text is not None and use["bare"] and not _DOTTED_NAME.fullmatch(text):
            text = None
        if text is None and fallback is None:
            raise MissingValueError(name)
        opened = _quoting(filled, language)
        if text is None and (use["bare"] or opened or language == "shell"):
            filled += fallback  # the rule's author wrote it for this place
        else:
            text = fallback if text is None else text
            filled += text if use["bare"] else quote(text, opened)
            if use["run"] and language == "shell" and not opened:
                filled += arguments_of(text, str(values.get("command", "")))
    return filled + template[done:]


def python_string(text: str) -> str:
    return f'"{_quote_python(text, chr(34))}"'


def _printed(value: Value) -> str:
    text = f"{value:.6g}" if type(value) is float and not value.is_integer() else str(value)
    text = text.removesuffix(".0") if type(value) is float else text
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…"


def _quoting(code: str, language: str) -> str:
    """The quote or comment mark that is open at the end of `code`."""
    if language not in _QUOTERS:
        return ""
    stack = [""]
    for token in (_PYTHON_TOKENS if language == "python" else _SHELL_TOKENS).findall(code):
        opened = stack[-1]
        if token == {"#": "\n", "$(": ")"}.get(opened, opened):
            stack.pop()
        elif (opened in ("", "$(") and token[0] in "'\"#$") or (opened == '"' and token == "$("):
            stack.append(token)
    return stack[-1].removeprefix("$(")


def _quote_python(text: str, opened: str) -> str:
    if opened == "#" or (not opened and _NUMBER.fullmatch(text)):
        return text
    if not opened:
        return repr(text)
    # Hexadecimal escapes are inert in every kind of string, f-strings and raw ones too.
    return re.sub(
        rf"[{opened[0]}{{}}]|\\", lambda found: "\\\\" if found[0] == "\\" else f"\\x{ord(found[0]):02x}", text
    )


def _quote_shell(text: str, opened: str) -> str:
    if opened == "#":
        return text
    if opened == "'":
        return text.replace("'", "'\\''")
    if opened:
        return re.sub(r'["\\$`!]+', lambda found: f"\"'{found[0]}'\"", text)
    if text.startswith("-") and not _NUMBER.fullmatch(text):
        text = "./" + text  # or it would be taken for an option
    return shlex.quote(text)


_QUOTERS: dict[str, Callable[[str, str], str]] = {"python": _quote_python, "shell": _quote_shell}
