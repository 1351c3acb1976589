"""One card for a task that fails in the background, once no code can await it any more."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING

from ipy_mldoctor import cluster
from ipy_mldoctor.cluster import driver, tables
from ipy_mldoctor.notebook.messages import Guard

if TYPE_CHECKING:
    from ipy_mldoctor.notebook.cell import Cell
    from ipy_mldoctor.notebook.session import Session

TIMEOUT = 20.0
TABLE_LAG = 1.5
TRIES = 4
_KEPT = 10_000
_NAME = re.compile(r"ray::(.+?)\(\)\S* \(pid=")
_OUTPUT_CACHE = re.compile(r"_+|_\d+|_oh|Out")


class Unawaited:
    """Ray calls an error unhandled when its reference is dropped, but also five seconds after a kept one failed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._lock = threading.Lock()
        self._starts: deque[tuple[float, int | None]] = deque(maxlen=_KEPT)
        # A task's name is "" if its worker died, since that error does not tell it.
        self._heard: deque[tuple[float, str]] = deque(maxlen=_KEPT)
        self._considered: set[str] = set()  # each name once a cell, since that reads a costly table
        self._settled: deque[tuple[str, float]] = deque(maxlen=_KEPT)
        self._closed = threading.Event()
        self._stop_hearing = driver.on_unhandled_error(self._hear)

    def cell_started(self, cell: Cell) -> None:
        self._starts.append((cell.started, cell.count))
        self._considered.clear()

    def cell_finished(self, cell: Cell) -> None:
        pass

    def close(self) -> None:
        self._closed.set()
        self._stop_hearing()

    def _hear(self, error: BaseException) -> None:
        """Runs on a thread of Ray's, which must not be kept waiting."""
        named = _NAME.search(str(error))
        name = named[1] if named else ""
        with self._lock:
            self._heard.append((time.time(), name))
            if name in self._considered or not self._session.config.enabled:
                return
            self._considered.add(name)
        arguments = (name, error, driver.referenced_tasks())
        threading.Thread(target=self._consider, args=arguments, name="mldoctor-unawaited", daemon=True).start()

    def _consider(self, name: str, error: BaseException, referenced: set[str] | None) -> None:
        with Guard():
            try:
                if referenced is not None and (failed := self._failed_tasks(name)):
                    self._judge(name, error, failed, referenced - self._only_displayed())
            except cluster.UnreachableError:
                pass  # Ray's own message is on the screen

    def _failed_tasks(self, name: str) -> list[tables.Task]:
        """This job's failed tasks of that name, latest failure first."""
        for _ in range(TRIES):
            if self._closed.wait(TABLE_LAG):
                break
            failed = [
                task
                for task in tables.tasks(TIMEOUT)
                if task["own"] and task["error"] and (task["name"] == name if name else task["error"] == "WORKER_DIED")
            ]
            if failed:
                return sorted(failed, key=lambda task: task["quiet"])
        return []

    def _judge(self, name: str, error: BaseException, failed: list[tables.Task], referenced: set[str]) -> None:
        latest = failed[0]
        since, count = next(
            (start for start in reversed(self._starts.copy()) if start[0] <= latest["submitted"]), (0, None)
        )
        batch = [task for task in failed if task["submitted"] >= since]
        if (latest["name"], since) in self._settled:
            return
        self._settled.append((latest["name"], since))
        unhandled = sum(heard == name for at, heard in self._heard.copy() if at >= since)
        # More failures than Ray called unhandled: the code has met this error, as in a ray.get of several results.
        if len(batch) <= unhandled and not any(task["id"] in referenced for task in batch):
            self._show(latest["name"], error, len(batch), since, count)

    def _only_displayed(self) -> set[str]:
        """The tasks whose reference was a cell's last value, which IPython keeps, and is in no variable."""
        names = self._session.shell.user_ns.copy()
        displayed = driver.tasks_behind(list(names["Out"].values()) if type(names.get("Out")) is dict else ())
        return displayed - driver.tasks_behind(
            value for key, value in names.items() if not _OUTPUT_CACHE.fullmatch(key)
        )

    def _show(self, name: str, error: BaseException, failures: int, since: float, count: int | None) -> None:
        from ipy_mldoctor.evidence.exceptions import read_exception
        from ipy_mldoctor.evidence.ray_code import find_definition
        from ipy_mldoctor.model.source import Source
        from ipy_mldoctor.notebook import ray_leads

        report = ray_leads.examine_apart(self._session, read_exception(error), since, wait=True)
        definition = find_definition(name, ray_leads.inputs(self._session)[: count + 1 if count else None])
        line = f"Nothing awaited the failed task {name}"
        line += f", defined in In[{definition.cell}]" if definition else ""
        line += f", started by In[{count}]." if count else "."
        context = Source.of_text("Ray's tasks", line, fatal=True)
        diagnoses = ray_leads.add_context(self._session, report.diagnoses, context)
        muted = diagnoses == report.diagnoses
        if report.root and not muted and not self._closed.is_set():
            report = replace(report, root=replace(report.root, worker=name, count=failures), diagnoses=diagnoses)
            self._session.show(self._session.remember(report, None))
