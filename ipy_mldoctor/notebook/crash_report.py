"""The post-mortem: the card for the kernel that this one replaced."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath

from ipy_mldoctor.evidence import crash_record
from ipy_mldoctor.evidence.crash import Crash, NewerFormatError, RecordedCell, account_of, read_crash
from ipy_mldoctor.model.event import Frame
from ipy_mldoctor.model.report import Consequence, Report
from ipy_mldoctor.model.source import Setting, UnreadableError
from ipy_mldoctor.notebook import internals
from ipy_mldoctor.notebook.cell import Cell
from ipy_mldoctor.notebook.crash import CrashWatcher
from ipy_mldoctor.notebook.libraries import refuse_namesakes
from ipy_mldoctor.notebook.messages import say
from ipy_mldoctor.notebook.session import Session

_RESTARTED = Consequence("The kernel died and was restarted, so its variables are gone", 1)


def postmortem(session: Session, *, restarted: bool) -> tuple[Report, str | None] | None:
    """The report and the id of the cell that was running. A record is read once.

    `restarted` says that the front end saw the kernel die, so this was no restart by hand.
    """
    refuse_namesakes()  # before the record is taken, so that it can still be read after a rename
    from ipy_mldoctor import doctor

    if not (crash := _take_record(session)):
        return None
    account = account_of(crash)
    if account.may_be_restart and not restarted:
        return None
    report = doctor.examine(
        [account.source],
        Setting(notebook=True, local=True),
        catalogue=session.catalogue(),
        locate=_DeadCells(session, crash).locate,
    )
    if not (root := report.root):
        return None
    if (cell := crash.running) and not (root.frame and root.frame.is_users):
        root = replace(root, frame=Frame(f"In[{cell.count}]", cell=cell.count, cell_id=cell.id))
    report = replace(report, root=replace(root, pid=crash.pid), consequences=(*report.consequences, _RESTARTED))
    cell_id = cell.id if cell else None
    # Without its source: what was recorded is redacted, and must never be run again.
    return session.remember(report, Cell(cell_id, None, "")), cell_id


def _take_record(session: Session) -> Crash | None:
    if not (kernel := internals.kernel_key(session.shell)):
        return None
    own = [watcher.path for watcher in session.watchers if isinstance(watcher, CrashWatcher)]
    records = [path for path in crash_record.records_of(kernel) if path not in own]
    try:
        return read_crash(records[-1]) if records else None
    except NewerFormatError as error:
        records.pop()  # it stays for the version that can read it
        say(f"the kernel died, but its record was not read: {error}", problem=True)
        return None
    except (UnreadableError, FileNotFoundError):
        return None
    finally:
        for path in records:
            crash_record.remove(path)


class _DeadCells:
    """Finds the cell behind a frame of the dead kernel, whose files never existed on disk."""

    def __init__(self, session: Session, crash: Crash) -> None:
        self._transform = session.shell.input_transformer_manager.transform_cell
        self._by_file: dict[str, RecordedCell] = {
            cell.file or internals.cell_file_name(session.shell, cell.source): cell for cell in crash.cells
        }

    def locate(self, frame: Frame) -> Frame:
        if not (cell := self._by_file.get(PurePath(frame.file).name)):
            return frame
        # Lines are numbered after IPython has dropped leading blank ones and translated the magics.
        lines = self._transform(cell.source).split("\n")
        code = lines[frame.line - 1].strip() if frame.line and frame.line <= len(lines) else None
        return replace(frame, cell=cell.count, cell_id=cell.id, code=code)
