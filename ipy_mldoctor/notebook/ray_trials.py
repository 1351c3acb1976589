"""One card for a cell whose Tune run lost trials, which Tune itself treats as a success."""

from __future__ import annotations

import threading
import traceback
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ipy_mldoctor.cluster import driver
from ipy_mldoctor.cluster.driver import Trial
from ipy_mldoctor.notebook.messages import Guard

if TYPE_CHECKING:
    from ipy_mldoctor.model.report import Failure, Report, Root
    from ipy_mldoctor.notebook.cell import Cell
    from ipy_mldoctor.notebook.session import Card, Session

MOST_EXAMINED = 24
MOST_CAUSES = 5


@dataclass
class _Cause:
    root: Root
    report: Report
    trials: list[Trial]


class FailedTrials:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._trials: list[Trial] = []
        self.close = driver.on_incomplete_trials(self._trials.extend)

    def cell_started(self, cell: Cell) -> None:
        self._trials.clear()

    def cell_finished(self, cell: Cell) -> None:
        if cell.error is None and not self._trials:
            return
        frames = [frame for frame, _ in traceback.walk_tb(cell.error.__traceback__)] if cell.error is not None else []
        trials = self._trials.copy() or driver.trials(frames)  # tune.run raises an error that names only the trials
        self._trials.clear()
        if not any(trial.failed for trial in trials) or not (report := self._report(trials, cell, wait=False)):
            return
        # An error from Ray, such as "no best trial", only follows. Any other gets its own diagnosis.
        if cell.error is None or any(map(driver.is_ray, frames)):
            cell.report = report
            if report.state != "pending":
                return
            cell.card = card = cell.card or self._session.show(report)
        else:
            card = self._session.show(report)
        if report.state == "pending":
            work = (trials, cell, card)
            threading.Thread(target=self._complete, args=work, name="mldoctor-remote", daemon=True).start()

    def _complete(self, trials: list[Trial], cell: Cell, card: Card) -> None:
        """Reads the logs on other nodes. The card stops being pending whatever happens."""
        report = None
        with Guard():
            report = self._report(trials, cell, wait=True)
        with Guard():
            card.update(report or replace(card.report, state="complete"))
            if cell.report:  # in case it has yet to be drawn
                cell.report = card.report

    def _report(self, trials: list[Trial], cell: Cell, *, wait: bool) -> Report | None:
        from ipy_mldoctor.model.report import Report

        causes = self._causes(trials, cell, wait)
        if not causes:
            return None
        first, *others = (self._failure(cause, trials) for cause in causes)
        notes = [note for cause in causes for note in cause.report.notes]
        if rest := sum(trial.failed for trial in trials) - sum(len(cause.trials) for cause in causes):
            notes.append(f"{rest} more trials failed, with errors that are left out here: see each one's error.txt.")
        report = Report(
            first.root,
            first.diagnoses,
            tuple(others),
            notes=tuple(dict.fromkeys(notes)),
            links=causes[0].report.links,
            state="pending" if any(cause.report.state == "pending" for cause in causes) else "complete",
        )
        return self._session.remember(report, cell)

    def _causes(self, trials: list[Trial], cell: Cell, wait: bool) -> list[_Cause]:
        """Commonest first."""
        from ipy_mldoctor.evidence import ray_trials
        from ipy_mldoctor.notebook.ray_leads import examine_apart

        alike: dict[str, tuple[str, list[Trial]]] = {}
        for trial in trials:
            if trial.failed:
                error = ray_trials.last_error(trial)
                alike.setdefault(ray_trials.likeness(error), (error, []))[1].append(trial)
        causes: dict[tuple[object, ...], _Cause] = {}
        for error, group in sorted(alike.values(), key=lambda pair: -len(pair[1]))[:MOST_EXAMINED]:
            report = examine_apart(self._session, [ray_trials.source(group[0], error)], cell.started, wait=wait)
            if root := report.root:
                rule = report.diagnoses[0].id if report.diagnoses else None
                key = (root.type, rule, root.frame)
                causes.setdefault(key, _Cause(root, report, [])).trials += group
        return sorted(causes.values(), key=lambda cause: -len(cause.trials))[:MOST_CAUSES]

    def _failure(self, cause: _Cause, trials: list[Trial]) -> Failure:
        from ipy_mldoctor.evidence import ray_trials
        from ipy_mldoctor.model.report import Failure
        from ipy_mldoctor.model.source import Source
        from ipy_mldoctor.notebook.ray_leads import add_context

        summary = Source.of_text("Tune's trials", ray_trials.summary(cause.trials, trials), fatal=True)
        root = replace(cause.root, worker=cause.trials[0].name, count=len(cause.trials))
        return Failure(root, add_context(self._session, cause.report.diagnoses, summary))
