"""Writes snippets for where their reader is: a cell, a shell, or code that starts Ray."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping

from ipy_mldoctor.model.action import Action, RaiseLimit, SetVariables
from ipy_mldoctor.model.source import Value
from ipy_mldoctor.rules.templates import python_string

# The new item must win: in a search path the first does, and among options the last.
_PATH_SEPARATOR = ":"
_ULIMIT_FLAGS = {"open_files": "n", "processes": "u"}
# IPython expands braces and dollars in a `!` line as Python, and runs each line in a shell of its own.
_NEEDS_A_SCRIPT = re.compile(
    r"[{}$]|\\$|<<|^\s|^(?:export|unset|cd|ulimit|source|for|if|while)\b|^\w+=\S*$", re.MULTILINE
)
_LASTS_ONLY_IN_ITS_SHELL = re.compile(r"^(?:export|unset|ulimit|module|conda activate|source)\b|^#SBATCH", re.MULTILINE)


def for_a_cell(snippet: str) -> tuple[str, str]:
    """A shell snippet as a notebook runs it, and its language then."""
    commands = [line for line in snippet.splitlines() if line.strip() and not line.startswith("#")]
    if not commands or (_LASTS_ONLY_IN_ITS_SHELL.search(snippet) and _LASTS_ONLY_IN_ITS_SHELL.match(commands[-1])):
        return snippet, "shell"  # meant for the terminal or the job script
    if _NEEDS_A_SCRIPT.search(snippet) or "#SBATCH" in snippet:
        return f"%%bash\n{snippet}", "python"
    lines = (_magic(line) if line in commands else line for line in snippet.splitlines())
    return "\n".join(lines), "python"


def for_action(action: Action, values: Mapping[str, Value]) -> tuple[str, str]:
    """The code that does by hand what Apply would do, and its language."""
    if isinstance(action, RaiseLimit):
        constant, flag = action.constant, _ULIMIT_FLAGS[action.limit]
        if not values.get("notebook"):
            return f'ulimit -{flag} "$(ulimit -H{flag})"', "shell"
        hard = f"hard = resource.getrlimit(resource.{constant})[1]"
        return f"import resource\n\n{hard}\nresource.setrlimit(resource.{constant}, (hard, hard))", "python"
    if values.get("in_worker"):
        return _runtime_env(action, notebook=bool(values.get("notebook"))), "python"
    if not values.get("notebook"):
        return _exports(action), "shell"
    if action.read == "launch" and not values.get("command"):
        return f"# In the terminal, before starting Jupyter:\n{_exports(action)}", "shell"
    return "import os\n\n" + "\n".join(_assignment(*variable, action.merge) for variable in action.variables), "python"


def _magic(command: str) -> str:
    pip = re.match(r"(?:python3? -m )?(pip (?:install|uninstall) [^;&|]*)$", command)
    return f"%{pip[1]}" if pip else f"!{command}"


def _runtime_env(action: SetVariables, *, notebook: bool) -> str:
    def setting(name: str, value: str) -> str:
        # Ray fills in the worker's own value. An unset one leaves an empty item, which only a path tolerates.
        kept = f":${{{name}}}" if action.merge == _PATH_SEPARATOR else ""
        return f'{python_string(name)}: {python_string(value)[:-1]}{kept}"'

    pairs = ", ".join(setting(*variable) for variable in action.variables)
    restart = "ray.shutdown()  # running workers keep their old variables\n" if notebook else ""
    return f'import ray\n\n{restart}ray.init(runtime_env={{"env_vars": {{{pairs}}}}})  # with your other arguments'


def _exports(action: SetVariables) -> str:
    def export(name: str, value: str) -> str:
        if action.merge == _PATH_SEPARATOR:
            return f'export {name}={shlex.quote(value)}"${{{name}:+:${name}}}"'
        kept = f'"${{{name}:+${name}{action.merge}}}"' if action.merge else ""
        return f"export {name}={kept}{shlex.quote(value)}"

    return "\n".join(export(*variable) for variable in action.variables)


def _assignment(name: str, value: str, separator: str) -> str:
    key, new = python_string(name), python_string(value)
    if separator:
        items = f"{new}, os.environ.get({key})" if separator == _PATH_SEPARATOR else f"os.environ.get({key}), {new}"
        new = f"{python_string(separator)}.join(filter(None, [{items}]))"
    return f"os.environ[{key}] = {new}"
