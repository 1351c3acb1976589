"""ML Doctor's state in one shell: its settings, the latest cell, and the reports that it has made.

`%load_ext` imports this module, so the stages are imported on first use.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol

from ipy_mldoctor.config import MLDoctor
from ipy_mldoctor.notebook import internals
from ipy_mldoctor.notebook.case import Case
from ipy_mldoctor.notebook.cell import Cell
from ipy_mldoctor.notebook.libraries import refuse_namesakes
from ipy_mldoctor.notebook.messages import Refusal, say
from ipy_mldoctor.notebook.spare import SpareDescriptors

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from ipy_mldoctor.model.event import Frame
    from ipy_mldoctor.model.report import Report
    from ipy_mldoctor.model.source import Source, Value
    from ipy_mldoctor.notebook import display
    from ipy_mldoctor.notebook.actions import Actions
    from ipy_mldoctor.rules.index import Catalogue

KEPT_REPORTS = 200
KEPT_CELL_IDS = 2000


class Watcher(Protocol):
    """Called around every cell, so a healthy one must cost it next to nothing."""

    def cell_started(self, cell: Cell) -> None: ...

    def cell_finished(self, cell: Cell) -> None:
        """Called before the cell is diagnosed."""

    def close(self) -> None: ...


class Card:
    """A report on the screen."""

    def __init__(self, session: Session, report: Report, drawn: display.Card) -> None:
        self.report = report
        self._session = session
        self._drawn = drawn

    def update(self, report: Report) -> None:
        """Redraws the card, from any thread. It keeps its id, by which the front end asks for news."""
        self.report = self._session.revise(report, self.report.id)
        self._drawn.update(self.report)


class Session:
    def __init__(self, shell: InteractiveShell) -> None:
        self.shell = shell
        self.config = MLDoctor(parent=shell)
        self.spare = SpareDescriptors()
        self.watchers: list[Watcher] = []
        self.cell = self.previous_cell = Cell(None, None, "")
        self.cases: dict[str, Case] = {}
        self.last: Case | None = None
        # Cases with an applied fix, whose cell has not run again yet.
        self.awaited: list[Case] = []
        self._cell_ids: dict[int, str] = {}
        self._warned: set[str] = set()

    @cached_property
    def actions(self) -> Actions:
        from ipy_mldoctor.notebook.actions import Actions

        return Actions(self)

    def begin(self, cell: Cell) -> None:
        self.previous_cell, self.cell = self.cell, cell
        if cell.count is not None and cell.id:
            self._cell_ids[cell.count] = cell.id
            self._cell_ids.pop(cell.count - KEPT_CELL_IDS, None)

    def catalogue(self) -> Catalogue:
        refuse_namesakes()
        from ipy_mldoctor import doctor

        catalogue = doctor.load_catalogue(tuple(self.config.rule_folders), tuple(self.config.muted))
        self._pass_on_warnings(catalogue)
        return catalogue

    def _pass_on_warnings(self, catalogue: Catalogue) -> None:
        for warning in catalogue.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                say(warning, problem=True)

    def examine(
        self,
        sources: Iterable[Source],
        *,
        follow: bool = True,
        facts: Mapping[str, Value] | None = None,
        command: str = "",
        cell: Cell | None = None,
        deadline: float | None = None,
    ) -> Report:
        """Diagnoses a failure on this machine, by default the latest cell's, and remembers it as the last one."""
        from ipy_mldoctor import doctor
        from ipy_mldoctor.model.source import Setting

        cell, catalogue = cell or self.cell, self.catalogue()
        follower = None
        if follow and "ray" in sys.modules:
            from ipy_mldoctor.notebook import ray_leads

            follower = partial(ray_leads.follow, self, cell)
        report = doctor.examine(
            list(sources),
            Setting(notebook=True, local=True, command=command, facts=facts or {}),
            catalogue=catalogue,
            follow=follower,
            locate=self.locate,
            deadline=deadline,
        )
        self._pass_on_warnings(catalogue)  # a runaway regex shows only in use
        return self.remember(report, cell, command)

    def remember(self, report: Report, cell: Cell | None, command: str = "") -> Report:
        """Gives a report its id and marks the fixes that Apply can make. `cell` is None for a log from elsewhere."""
        case = Case(replace(report, id=os.urandom(16).hex()), cell, command)
        if report.diagnoses and any(fix.action for fix in report.diagnoses[0].fixes):
            case.report = self.actions.offer(case)
        self.cases[case.report.id] = case
        if len(self.cases) > KEPT_REPORTS:
            self.cases.pop(next(iter(self.cases)))
        if report.root and cell is self.cell:  # any other becomes the last when it is shown
            self.last = case
        return case.report

    def revise(self, report: Report, report_id: str) -> Report:
        """Puts `report` in the place of an earlier one."""
        if not (case := self.cases.get(report_id)):
            return replace(report, id=report_id)
        if report.id != report_id and (newer := self.cases.pop(report.id, None)):
            case.command = newer.command
            if self.last is newer:
                self.last = case
            if case.has_applied_fix:  # Undo must stay where it is
                report = replace(report, diagnoses=case.report.diagnoses)
        case.report = replace(report, id=report_id)
        return case.report

    def case(self, report_id: str) -> Case:
        if report_id not in self.cases:
            raise Refusal("This kernel does not know this card. Run the cell again for a new one.")
        return self.cases[report_id]

    def show(self, report: Report) -> Card:
        from ipy_mldoctor.notebook import display

        case = self.cases.get(report.id)
        rerun = None
        if case and case.source:
            rerun = partial(internals.run_cell, self.shell, case.source, case.cell_id)
        card = Card(self, report, display.show(self.shell, report, view=self.config.view, act=self.act, rerun=rerun))
        if case:
            case.card = card
            if report.root:
                self.last = case
        return card

    def act(self, op: str, report_id: str, fix_id: str) -> Report:
        """Applies or undoes a fix. Raises `Refusal`."""
        case = self.case(report_id)
        case.report = self.actions.apply(case, fix_id) if op == "apply" else self.actions.undo(case, fix_id)
        return case.report

    def locate(self, frame: Frame) -> Frame:
        """Names the cell behind a frame, and its source line, which a worker could not know."""
        import linecache

        count = internals.cell_count(self.shell, frame.file)
        if count is None:
            return frame
        code = frame.code or linecache.getline(frame.file, frame.line or 0).strip() or None
        return replace(frame, cell=count, cell_id=self._cell_ids.get(count), code=code)
