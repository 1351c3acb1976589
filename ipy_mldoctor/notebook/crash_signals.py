"""Makes a fatal signal leave its stack in a file, without taking a signal from anyone who needs it.

A JVM raises and handles SIGSEGV routinely, so a handler put over its own, or taken from under it, kills the process.
Giving an enabled faulthandler another file touches no handler, and is always safe.
"""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import os
import signal
import sys
from pathlib import Path

from ipy_mldoctor.evidence.crash_record import open_private

_STDERR = 2
# `signal.getsignal` knows only the handlers that Python code has set.
_native_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


class StackCatcher:
    def __init__(self, path: Path) -> None:
        # Two descriptors, so that a forked child can send each somewhere else.
        self._on_fault, self._on_terminate = open_private(path), open_private(path)
        self._own_handlers: dict[int, int | None] = {}
        self._jvm_seen = False
        if not faulthandler.is_enabled() and self._fault_signal_is_free():
            self._enable()
        # Jupyter ends a kernel that ignores a restart by SIGTERM. This tells that from a crash, even without the GIL.
        if sys.platform != "win32" and _native_handler(signal.SIGTERM) is None:
            faulthandler.register(signal.SIGTERM, self._on_terminate, all_threads=True, chain=True)
            self._own_handlers[signal.SIGTERM] = _native_handler(signal.SIGTERM)
        self.renew()

    def renew(self) -> None:
        """Undoes what Ray and torch do: they point faulthandler at stderr, and `ray.shutdown()` drops its handler."""
        if not faulthandler.is_enabled() or _has_users_file():
            return
        if self._fault_signal_is_free():
            faulthandler.disable()
            self._enable()
        else:
            faulthandler.enable(self._on_fault, all_threads=True)

    def leave_to_parent(self) -> None:
        """In a forked child, whose death is not the kernel's."""
        os.dup2(_STDERR, self._on_fault, inheritable=False)
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._on_terminate, inheritable=False)

    def close(self) -> None:
        # A handler that someone has since covered stays, for they may call it. So its descriptor must stay valid.
        self.leave_to_parent()
        if self._is_on_top(signal.SIGTERM):
            faulthandler.unregister(signal.SIGTERM)
            del self._own_handlers[signal.SIGTERM]
        if signal.SIGTERM not in self._own_handlers:
            os.close(self._on_terminate)
        if not faulthandler.is_enabled() or _has_users_file():
            pass
        elif self._is_on_top(signal.SIGSEGV) and not self._jvm_is_loaded():
            faulthandler.disable()
        else:
            faulthandler.enable(_STDERR)
        os.close(self._on_fault)

    def _enable(self) -> None:
        faulthandler.enable(self._on_fault, all_threads=True)
        self._own_handlers[signal.SIGSEGV] = _native_handler(signal.SIGSEGV)

    def _is_on_top(self, number: int) -> bool:
        return number in self._own_handlers and self._own_handlers[number] == _native_handler(number)

    def _fault_signal_is_free(self) -> bool:
        # libjsig hides the JVM's handler, so both must be asked.
        return _native_handler(signal.SIGSEGV) is None and not self._jvm_is_loaded()

    def _jvm_is_loaded(self) -> bool:
        if not self._jvm_seen:
            try:
                self._jvm_seen = b"/libjvm." in Path("/proc/self/maps").read_bytes()
            except OSError:
                return False
        return self._jvm_seen


def _has_users_file() -> bool:
    """Whether faulthandler writes to a file of the user's choice. It has no getter, and from 3.14 nothing shows it."""
    held = gc.get_referents(faulthandler)  # the module's own dictionary, and any files
    return len(held) > 1 and any(each is not sys.__stderr__ and not isinstance(each, dict) for each in held)
