"""Which of several errors is the root, and which are none."""

import random

import pytest

import mldoctor
from ipy_mldoctor import doctor
from ipy_mldoctor.parse.literals import Literals
from ipy_mldoctor.parse.sieve import Sieve
from tests.support import job_log
from tests.support.job_log import BYSTANDER, table, traceback

PEER = BYSTANDER.format(node=1, port=2)
STEPS = [f"step {step} loss 0.{step}" for step in range(1, 9)]
CAUGHT = ["Traceback (most recent call last):", '  File "/home/me/io.py", line 7, in fetch', "    get(url)"]


def on_rank(rank, lines):
    return [f"[rank{rank}]: {line}" for line in lines]


def diagnose(*parts):
    return mldoctor.diagnose("\n".join(line for part in parts for line in part) + "\n")


@pytest.mark.parametrize("seed", range(4))
def test_the_culprit_among_many_ranks(tmp_path, seed):
    culprit = job_log.write(tmp_path / "job.log", size=1_500_000, ranks=256, seed=seed)
    report = mldoctor.diagnose(tmp_path / "job.log")
    assert (report.root.rank, report.root.line, report.root.count) == (culprit.rank, culprit.line, 1)
    assert [consequence.text for consequence in report.consequences] == ["255 other ranks then lost their connection"]
    assert f'names rank {(culprit.rank + 1) % 256} as "Root Cause"' in report.notes[0]


def test_a_healthy_job_is_silent(tmp_path):
    job_log.write(tmp_path / "job.log", size=1_500_000, ranks=256, healthy=True)
    assert mldoctor.diagnose(tmp_path / "job.log") == mldoctor.Report()


def test_the_table_gives_the_guilty_ranks_host():
    report = diagnose(on_rank(9, traceback("KeyError: 'x'")), table(blamed=(8, 1), others=[(9, 1)]))
    assert (report.root.rank, report.root.host) == (9, "gpu-1")


def test_a_killed_rank_beats_the_peers_that_printed_first():
    report = diagnose(on_rank(0, traceback(PEER)), table(blamed=(0, 1), others=[(1, -9)]))
    assert (report.root.type, report.root.rank) == ("SIGKILL", 1)


def test_a_rank_that_the_launcher_had_to_kill_is_a_consequence():
    stopping = [
        "W0109 08:00:00.000000 1 torch/distributed/elastic/api.py:9] Sending process 9001 closing signal SIGTERM"
    ]
    report = diagnose(stopping, table(blamed=(0, 1), others=[(1, -9)]))
    assert (report.root.type, report.root.rank) == ("ExitCode", 0)


@pytest.mark.parametrize("is_late", [False, True])
def test_a_warning_explains_a_weaker_failure_beside_it(is_late):
    warning = ["gpu1:7:7 [0] bootstrap.cc:45 NCCL WARN Bootstrap : no socket interface found"]
    parts = [warning, on_rank(0, traceback(PEER))]
    assert diagnose(*parts[:: -1 if is_late else 1]).diagnoses[0].id == "nccl-no-interface"


def test_only_consequences():
    report = diagnose(on_rank(0, traceback(PEER)), table(blamed=(0, 1), others=[(1, -15)]))
    assert report.diagnoses[0].id == "peer-closed-connection"
    assert "The cause is not in this text" in report.notes[0]


def test_two_independent_failures():
    report = diagnose(on_rank(1, traceback("KeyError: 'x'")), on_rank(5, traceback("OSError: bad sector")))
    assert [(root.type, root.rank) for root in (report.root, report.others[0].root)] == [
        ("KeyError", 1),
        ("OSError", 5),
    ]


def test_equal_errors_are_one_with_a_count():
    report = diagnose(*(on_rank(rank, traceback(f"ValueError: bad row {rank}")) for rank in range(5)))
    assert (report.root.rank, report.root.count, report.others) == (0, 5, ())


def timeout(rank):
    return (
        f"[rank{rank}]:[E109 08:00:00.1 ProcessGroupNCCL.cpp:632] [Rank {rank}] Watchdog caught collective operation"
        " timeout: WorkNCCL(SeqNum=80, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for 600001"
        " milliseconds before timing out."
    )


@pytest.mark.parametrize(
    ("lines", "absent"),
    [
        ([timeout(rank) for rank in (0, 1, 3)], "2"),
        ([*on_rank(3, STEPS[:1]), *(timeout(rank) for rank in (0, 1, 2))], "3"),
        (["RuntimeError: [Rank 0]: Ranks 2, 5 failed to pass monitoredBarrier in 30000 ms"], "2, 5"),
    ],
)
def test_a_timeout_names_the_ranks_that_did_not_arrive(lines, absent):
    report = diagnose(lines)
    assert f"{absent}." in report.notes[-1]


def test_ranks_that_merely_had_no_time_to_report_are_not_named():
    assert not any("arrive" in note for note in diagnose([timeout(0), timeout(7)]).notes)


HARMLESS = {
    "retried": [*CAUGHT, "TimeoutError: read timed out", "Retrying in 2 s", *STEPS],
    "caught, and work goes on": [*CAUGHT, "OSError: image is truncated", *STEPS],
    "caught, and the job finishes": [*CAUGHT, "OSError: image is truncated", "Training completed."],
    "caught at the top level": [*traceback("OSError: image is truncated"), *STEPS * 40],
    "logged as a warning": ["2026-01-09 08:00:00,000 WARNING io.py:3 -- No cache:", *CAUGHT, "OSError: read-only"],
    "a destructor": ["Exception ignored in: <function Env.__del__ at 0x7f>", *CAUGHT, "AttributeError: no close"],
    "an exit handler": ["Exception ignored in atexit callback: <function f>", *CAUGHT, "RuntimeError: closed"],
    "a batch skipped": ["CUDA out of memory. Tried to allocate 2.00 GiB, skipping this batch", *STEPS],
    "a worker's end after the job's": [
        "Training finished",
        "(raylet) A worker died or was killed while executing a task by an unexpected system error.",
    ],
    "metrics": ["MeanSquaredError: 0.31", "Error: 0.02", "val_error 3", "failed: 0", "| trial_1 | TERMINATED |"],
    "an error in a model's output": ["sample 3: the program raises ValueError: math domain error", *STEPS[:1]],
    "a missing command": ["job.sh: line 2: module: command not found", "a", "b", "c", "d"],
    "two missing commands": [*[f".bashrc: line 2: {name}: command not found" for name in ("rbenv", "nvm")], *"abcd"],
    "advice for an error that may come": ["If you get `CUDA error: invalid device function` errors, keep one library."],
    "a folder's listing": ["Files in '/data': ['my cats', 'my dogs', '.DS_Store']"],
    "a compiler's trial": ["probe.c:1:10: error: aio.h is missing", "Error: none"],
    "a clean exit": ["Process finished with exit code 0"],
}


@pytest.mark.parametrize(
    "line",
    [
        "'tiles' is not recognized as an internal or external command,",
        "'tiles' 不是内部或外部命令",
        "tiles : The term 'tiles' is not recognized as the name of a cmdlet, function, script file, or program.",
        "tiles : 无法将“tiles”项识别为 cmdlet",
    ],
)
def test_a_command_that_windows_does_not_find_is_a_failure_only_as_the_last_word(line):
    assert diagnose([line]).root.type == "ShellError"
    assert diagnose([line, *STEPS * 2]).root is None


@pytest.mark.parametrize("name", HARMLESS)
def test_no_root(name):
    assert diagnose(HARMLESS[name]).root is None


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_harmless_does_not_hide_a_later_failure(name):
    report = diagnose(HARMLESS[name], STEPS, traceback("KeyError: 'late'"))
    assert (report.root.message, report.others) == ("'late'", ())


def test_buffered_progress_after_a_fatal_traceback_is_no_survival():
    assert diagnose(traceback("KeyError: 'x'"), STEPS * 4).root.type == "KeyError"


def test_an_error_that_was_survived_once_and_then_was_not():
    report = diagnose(CAUGHT, ["OSError: bad sector"], STEPS * 40, traceback("OSError: bad sector"))
    assert report.root.line == len(CAUGHT) + 1 + len(STEPS) * 40 + len(traceback(""))


def test_an_unknown_error_gets_searches_without_its_particulars():
    error = "RuntimeError: planner gave up on /home/me/secret-project/x.bin after 17 tries"
    (link,) = diagnose(traceback(error, f"{job_log.SITE}/vllm/plan.py")).links
    assert link.url == "https://github.com/vllm-project/vllm/issues?q=RuntimeError+planner+gave+up+on+after+tries"


def test_a_flood_of_repeats_is_cut_and_the_culprit_in_it_is_found(monkeypatch):
    monkeypatch.setattr("ipy_mldoctor.parse.scan.FLOOD_LINES", 500)
    monkeypatch.setattr("ipy_mldoctor.parse.scan.BLOCK_BYTES", 60_000)
    flood = [line for rank in range(2000) for line in on_rank(rank, traceback(PEER))]
    report = diagnose(flood, on_rank(4000, traceback("KeyError: 'x'")), flood)
    assert (report.root.rank, report.root.line) == (4000, len(flood) + len(traceback("")))
    assert any("in a flood of errors" in note for note in report.notes)


@pytest.mark.thorough
def test_a_cause_between_distinct_handled_errors_and_bystanders(monkeypatch):
    monkeypatch.setattr("ipy_mldoctor.parse.scan.FLOOD_LINES", 500)
    monkeypatch.setattr("ipy_mldoctor.parse.scan.BLOCK_BYTES", 60_000)
    rng = random.Random(0)
    names = ["".join(rng.choices("ghijklmnop", k=12)) for _ in range(2600)]
    handled = [line for name in names[:2000] for line in (f"OSError: {name}.jpg is broken, skipping", "step 1 " * 12)]
    waiting = [line for rank, name in enumerate(names[2000:]) for line in on_rank(rank, traceback(f"{PEER} {name}"))]
    assert diagnose(handled, on_rank(4000, traceback("KeyError: 'x'")), waiting).root.rank == 4000


@pytest.mark.thorough
def test_too_many_distinct_errors_are_cut_and_that_is_said():
    rng = random.Random(0)
    report = diagnose(f"KeyError: '{''.join(rng.choices('ghijklmnop', k=12))}'" for _ in range(700))
    assert report.root.line == 1
    assert report.notes[0] == "There are more failures than the 5 shown."
    assert report.notes[1].startswith("100 distinct errors")


@pytest.mark.parametrize("ending", ["KeyError: 'x'", "Killed", "Ошибка шины"])
def test_sifting_a_long_log_loses_no_phrase(ending):
    routine = ["step 1 loss 0.5 of the first run"] * 130_000
    assert diagnose(routine, [ending], routine[:2]).root.line == len(routine) + 1
    literals = Literals(doctor.load_catalogue().line_anchors)
    block = "\n".join(routine[:16_000]).encode()
    assert literals.offsets(memoryview(block)) == literals.offsets(memoryview(block)) == []
    for phrase in sorted(doctor.load_catalogue().line_anchors)[len(ending) :: 9]:
        assert literals.offsets(memoryview(block + phrase.encode()))


def test_a_sieve_keeps_every_literal_and_none_of_the_routine():
    literals = [anchor.encode() for anchor in sorted(doctor.load_catalogue().line_anchors)]
    routine = b"step 1 loss 0.5\n" * 1000
    sieve = Sieve(literals, memoryview(routine))
    assert sieve.spans(memoryview(routine)) == []
    assert [literal for literal in literals if not sieve.spans(memoryview(literal))] == []


def test_each_of_several_long_logs_is_sifted(monkeypatch):
    made = []
    monkeypatch.setattr("ipy_mldoctor.parse.literals.Sieve", lambda *given: made.append(1) or Sieve(*given))
    literals = Literals(frozenset())
    routine, errors = memoryview(b"step 1 loss 0.5\n" * 40_000), memoryview(b"KeyError: 'x'\n" * 40_000)
    for block in [*[routine] * 12, errors] * 4:
        literals.offsets(block)
    assert len(made) == 4


def test_after_a_flood_a_long_anchor_is_still_found_and_told_from_its_start():
    anchor = "the grid of tiles is wider than the map"
    literals = Literals(frozenset({anchor}))
    for _ in range(8):
        literals.offsets(memoryview(b"KeyError: " * 60_000))
    assert literals.offsets(memoryview(f"so {anchor}".encode())) == [3]
    assert (literals.topics(anchor), literals.topics(anchor[:-1])) == ({"rule"}, set())


def test_an_import_that_was_only_a_trial_gives_way_to_the_error_after_it():
    file = "/env/site-packages/tensorboard/compat/__init__.py"
    trial = f"ImportError: cannot import name 'notf' from 'tensorboard.compat' ({file})"
    stack = ["Traceback (most recent call last):", f'  File "{file}", line 4, in tf']
    then = ["", "During handling of the above exception, another exception occurred:", ""]
    assert diagnose(stack, [trial], then, stack, ["ValueError: no grid"]).root.message == "no grid"
