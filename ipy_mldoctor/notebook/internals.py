"""Every private name of IPython, ipykernel and the standard library that we use. Each degrades where it is missing."""

from __future__ import annotations

import hashlib
import inspect
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

Undo = Callable[[], None]


def kernel_key(shell: InteractiveShell) -> str | None:
    """A name for this kernel that survives its restarts. None in a terminal."""
    app = getattr(getattr(shell, "kernel", None), "parent", None)
    if not (name := os.path.basename(getattr(app, "connection_file", ""))):
        return None
    # Some launchers give every kernel's file the same name, but each has its own signing key.
    return hashlib.sha256(os.fsencode(name) + getattr(getattr(app, "session", None), "key", b"")).hexdigest()[:32]


def running_cell(shell: InteractiveShell) -> tuple[str | None, str]:
    """The id and source of the cell that the kernel is running, where IPython does not tell us."""
    request = getattr(shell, "parent_header", None) or {}
    return request.get("metadata", {}).get("cellId"), request.get("content", {}).get("code", "")


def next_count(shell: InteractiveShell) -> int:
    """The number of the cell that has begun. Newer IPythons count it before they announce it."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "run_cell_async":
        frame = frame.f_back
    count: int = (frame and frame.f_locals.get("execution_count")) or shell.execution_count
    return count


def cell_count(shell: InteractiveShell, file: str) -> int | None:
    count: int | None = getattr(shell.compile, "_filename_map", {}).get(file)
    return count


def cell_file_name(shell: InteractiveShell, source: str) -> str:
    """The last part of the name under which ipykernel compiles a cell. It depends on the source alone."""
    return os.path.basename(shell.compile.get_code_name(source, source, 0))


def inside_cell() -> bool:
    """Whether a cell's code is on the stack, as it is when `%%capture` or `%run` runs another cell."""
    frame: FrameType | None = sys._getframe()
    while frame and not _runs_cell(frame):
        frame = frame.f_back
    return frame is not None


def raised_by_parser(traceback: TracebackType | None) -> bool:
    """Whether the cell did not even compile. IPython hands such errors to the exception hook too."""
    return traceback is not None and traceback.tb_frame.f_code.co_name == "run_cell_async"


def error_of_script() -> BaseException | None:
    """The last error that IPython showed, if it ended a `%run`. Such an error does not fail its cell."""
    traceback = getattr(sys, "last_traceback", None)
    by_run = traceback is not None and traceback.tb_frame.f_code.co_name in ("safe_execfile", "safe_run_module")
    return getattr(sys, "last_value", None) if by_run else None


def _runs_cell(frame: FrameType) -> bool:
    return frame.f_code.co_name == "run_code" and frame.f_globals.get("__name__") == "IPython.core.interactiveshell"


def run_cell(shell: InteractiveShell, source: str, cell_id: str | None) -> None:
    takes_id = "cell_id" in inspect.signature(shell.run_cell).parameters  # from IPython 8.3
    shell.run_cell(source, store_history=True, **({"cell_id": cell_id} if takes_id else {}))


def watch_stream(stream: Any, note: Callable[[str, str], None]) -> Undo | None:
    """Calls `note` with an ipykernel stream's name and each text that it sends. None for any other stream."""
    if not getattr(stream, "pub_thread", None):
        return None

    def hook(message: dict[str, Any]) -> dict[str, Any]:
        note(stream.name, message["content"]["text"])
        return message

    if hasattr(stream, "register_hook"):
        # Hooks belong to the thread that registers them, and it is this thread that flushes.
        stream.pub_thread.schedule(lambda: stream.register_hook(hook))
        return lambda: stream.pub_thread.schedule(lambda: stream.unregister_hook(hook))
    if not (take := getattr(stream, "_flush_buffer", None)):  # early ipykernel 6 has no hooks
        return None

    def flush_buffer() -> str:
        text: str = take()
        note(stream.name, text)
        return text

    return replace_attribute(take.__self__, "_flush_buffer", flush_buffer)


def descriptor_pipe(stream: Any) -> int | None:
    """The pipe through which ipykernel collects what child processes write."""
    return getattr(stream, "_fid", None)


def watch_shell_commands(shell: InteractiveShell, note: Callable[[str], None]) -> Undo:
    """Calls `note` with each `!command` as it starts.

    Wrapping `shell.system` would put a frame into tracebacks and hide the caller's variables from `{name}`.
    """
    expand: Callable[..., str] = shell.var_expand

    def var_expand(cmd: str, depth: int = 0, *args: Any, **kwargs: Any) -> str:
        expanded = expand(cmd, depth + 1, *args, **kwargs)
        if sys._getframe(1).f_code.co_name in ("system_piped", "system_raw"):
            note(expanded)
        return expanded

    return replace_attribute(shell, "var_expand", var_expand)


def watch_failed_processes(note: Callable[[Any, int], None]) -> Undo:
    """Calls `note` with the arguments and status of each failed process that the user's own code waits for."""
    if not (decode := getattr(subprocess.Popen, "_handle_exitstatus", None)):
        return lambda: None

    def handle_exitstatus(process: Any, *args: Any, **kwargs: Any) -> None:
        decode(process, *args, **kwargs)
        if process.returncode:
            with suppress(Exception):
                caller = sys._getframe(1)
                while caller.f_back and caller.f_globals.get("__name__") == "subprocess":
                    caller = caller.f_back
                if "-packages" not in caller.f_code.co_filename:
                    note(process.args, process.returncode)

    return replace_attribute(subprocess.Popen, "_handle_exitstatus", handle_exitstatus)


def replace_attribute(owner: object, name: str, value: object) -> Undo:
    """The undo leaves the attribute alone if someone else has replaced it since."""
    earlier = vars(owner).get(name)
    setattr(owner, name, value)

    def undo() -> None:
        if vars(owner).get(name) is value:
            delattr(owner, name) if earlier is None else setattr(owner, name, earlier)

    return undo
