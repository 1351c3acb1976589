"""Which of torchrun's folders belong to a run. test_torchrun.py has the real launcher make them."""

import json
import os
import time

import pytest

from ipy_mldoctor.evidence.torchrun import read_run
from ipy_mldoctor.model.source import Source

TABLE = [Source.of_text("output", "  rank      : 9 (local_rank: 1)\n")]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def leave(folder, attempt=0, age=0, content=None):
    rank = folder / f"attempt_{attempt}" / "1"
    rank.mkdir(parents=True)
    recorded = {"message": {"extraInfo": {"py_callstack": f"KeyError: '{folder.name} {attempt}'"}}}
    (rank / "error.json").write_text(content or json.dumps(recorded))
    for path in (folder, rank.parent):
        os.utime(path, (0, time.time() - age))


def read(command="torchrun --log-dir logs fit.py", seen=TABLE):
    return read_run(seen, command, time.time() - 100)


def test_the_last_attempt_of_this_run_under_its_global_rank(tmp_path):
    leave(tmp_path / "job/logs/earlier", age=500)
    for attempt in (9, 10):
        leave(tmp_path / "job/logs/this", attempt)
    (source,) = read("cd job && torchrun --log_dir='logs' fit.py")
    assert (list(source.read()), source.writer.rank) == ([b"KeyError: 'this 10'"], 9)


def test_an_earlier_run_is_not_read_even_if_a_table_names_it(tmp_path):
    leave(tmp_path / "logs/earlier", age=500)
    named = Source.of_text("output", f"error_file: {tmp_path}/logs/earlier/attempt_0/1/error.json")
    assert read(seen=[*TABLE, named]) == []


def test_two_runs_at_once_are_not_guessed_between(tmp_path):
    leave(tmp_path / "logs/ours")
    leave(tmp_path / "logs/theirs")
    (source,) = read()
    assert list(source.read()) == [] and "same time" in source.notes[0]


def test_an_error_file_that_is_cut_off(tmp_path):
    leave(tmp_path / "logs/this", content='{"message": {"extra')
    assert "cut off" in read()[0].notes[0]
