"""Gathers the evidence of a finished cell, and shows a card if that adds something to the traceback."""

from __future__ import annotations

import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ipy_mldoctor import cluster, doctor
from ipy_mldoctor.evidence import exceptions, torchrun
from ipy_mldoctor.model.report import Report
from ipy_mldoctor.model.source import Setting, Source
from ipy_mldoctor.notebook.cell import Cell, Command, Mark
from ipy_mldoctor.notebook.messages import Guard
from ipy_mldoctor.notebook.session import Card, Session

# How long the probes of another node may take once the card is on the screen.
REMOTE_SECONDS = 6
_FATAL_SIGNALS = ("SIGSEGV", "SIGKILL", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE")


def conclude(session: Session, cell: Cell) -> Report | None:
    """The report of the cell's failure, if it failed."""
    if cell.report:
        _draw(session, cell, cell.report)
        return cell.report
    failure = None
    for sources, command in _attempts(session, cell):
        report = session.examine(sources, command=command, cell=cell)
        if report.root and _is_due(report, cell):
            return _show(session, cell, report, sources, command)
        failure = report if report.root else failure
    return failure


def _show(session: Session, cell: Cell, report: Report, sources: list[Source], command: str) -> Report:
    fetches, cell.fetches = cell.fetches, []
    if not (fetches or _awaits_probes(report)):
        return _draw(session, cell, report).report
    card = _draw(session, cell, session.revise(replace(report, state="pending"), report.id))
    work = (session, cell, card, sources, fetches, command)
    threading.Thread(target=_complete, args=work, name="mldoctor-remote", daemon=True).start()
    return report


def _attempts(session: Session, cell: Cell) -> Iterator[tuple[list[Source], str]]:
    """Each thing that failed, as its evidence and its command line. The first that is worth a card gets it."""
    raised = [] if cell.error is None or cell.interrupted else exceptions.read_exception(cell.error)
    of_process = isinstance(cell.error, subprocess.CalledProcessError) and bool(cell.failed_commands)
    if raised and not of_process:
        own = [*cell.evidence, *raised]
        printed = _printed(cell, None, cell.raised_at)
        files = _run_files(own, "", cell.started)
        yield [*(printed if printed and _belongs(session, own, printed) else []), *files, *own], ""
    elif cell.evidence:
        yield list(cell.evidence), ""

    carried = raised if of_process else []
    if type(cell.result) is subprocess.CompletedProcess:
        carried = exceptions.read_captured(cell.result)
    # The last one is the one that raised or was returned. It comes first, since the cell got past the others.
    for command in reversed(cell.failed_commands.copy()):
        printed = _printed(cell, command.start, command.end or cell.raised_at)
        printed += torchrun.read_redirected(command.line, command.started)
        files = _run_files([*printed, *carried], command.line, command.started)
        if sources := [*printed, *_signal_of(command), *files, *carried]:
            yield sources, command.line
        carried = []


def _run_files(seen: list[Source], command: str, since: float) -> list[Source]:
    names = {source.name for source in seen}
    return [file for file in torchrun.read_run(seen, command, since) if file.name not in names]


def _printed(cell: Cell, start: Mark | None, end: Mark | None) -> list[Source]:
    sources = []
    for stream, (text, lost) in cell.output.read(start, end).items():
        notes = (f"{lost:,} characters in the middle of the cell's {stream} were not kept.",) if lost else ()
        if text.strip():
            sources.append(Source.of_text(f"cell {stream}", text, notes=notes))
    return sources


def _signal_of(command: Command) -> Iterator[Source]:
    """What an interactive shell prints when a signal ends its command."""
    for name in _FATAL_SIGNALS:
        number = getattr(signal, name, None)
        if number and command.status in (-number, 128 + number):
            yield Source.of_text("exit status", f"{signal.strsignal(number)}\n", fatal=True)


def _belongs(session: Session, own: list[Source], printed: list[Source]) -> bool:
    """Whether the output is evidence. It may explain a wrapper or add to a cause, but not replace a cause.

    The cell may have printed an old log, or received another cell's late output.
    """
    catalogue = session.catalogue()
    alone = doctor.examine(own, Setting(notebook=True), catalogue=catalogue)
    rule = catalogue.get(alone.diagnoses[0].id) if alone.diagnoses else None
    if not alone.root or (rule and rule.role != "cause"):
        return True
    both = doctor.examine([*printed, *own], Setting(notebook=True), catalogue=catalogue)
    same_root = both.root is not None and (both.root.type, both.root.message) == (alone.root.type, alone.root.message)
    return same_root and len(both.others) == len(alone.others) and both.diagnoses != alone.diagnoses


def _is_due(report: Report, cell: Cell) -> bool:
    kind = (report.root and report.root.type) or ""
    if kind.endswith("CalledProcessError") and not report.buried:  # only the status, which the traceback gives
        return False
    if kind == "KeyboardInterrupt" or cell.interrupted:
        return bool(report.diagnoses)
    return bool(report.diagnoses or report.buried or report.others or cell.evidence or cell.error is None)


def _awaits_probes(report: Report) -> bool:
    checks = (check for diagnosis in report.diagnoses for check in diagnosis.checks)
    in_worker = report.root is not None and bool(report.root.worker or report.root.host)
    return in_worker and any(check.result == "unknown" and cluster.TOO_SLOW in check.detail for check in checks)


def _draw(session: Session, cell: Cell, report: Report) -> Card:
    if not cell.card:
        return session.show(report)
    cell.card.update(report)
    return cell.card


def _complete(
    session: Session,
    cell: Cell,
    card: Card,
    sources: list[Source],
    fetches: list[Callable[[], Iterable[Source]]],
    command: str,
) -> None:
    """Fetches what lies on other nodes. The card stops being pending whatever happens."""
    report = None
    with Guard():
        fetched = [source for fetch in fetches for source in fetch()]
        report = session.examine([*fetched, *sources], command=command, cell=cell, deadline=REMOTE_SECONDS)
    cell.fetches.clear()
    with Guard():
        card.update(report or replace(card.report, state="complete"))
