"""What real shells print when they cannot start a command, at the end of a job's log."""

import subprocess

import pytest

from tests.logs.test_roots import STEPS, diagnose

RULES = {
    "tiles --zoom 3": "command-not-found",
    "torchrun fit.py": "launcher-not-on-path",
    "conda activate tiles": "conda-not-set-up-in-script",
    "./unmarked.sh": "script-not-executable",
}


@pytest.fixture
def printed_by(tmp_path):
    (tmp_path / "unmarked.sh").write_text("true\n")

    def run(shell, command):
        (tmp_path / "job.sh").write_text(f"PATH=/nowhere\n{command}\n")
        return subprocess.run([shell, "job.sh"], cwd=tmp_path, capture_output=True, text=True).stderr.splitlines()

    return run


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize("command", RULES)
def test_it_is_explained_as_the_last_word_of_a_log(printed_by, shell, command):
    assert diagnose(STEPS, printed_by(shell, command)).diagnoses[0].id == RULES[command]


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize("command", RULES)
def test_it_is_no_failure_if_the_job_went_on(printed_by, shell, command):
    assert diagnose(printed_by(shell, command), STEPS * 2).root is None


@pytest.mark.parametrize("command", RULES)
def test_it_does_not_hide_a_later_error(printed_by, command):
    stack = ["Traceback (most recent call last):", '  File "fit.py", line 3, in <module>', "ValueError: no grid"]
    assert diagnose(printed_by("bash", command), stack).root.message == "no grid"


def test_of_several_at_the_end_the_first_is_the_root(printed_by):
    assert "conda" in diagnose(STEPS, printed_by("bash", "conda activate tiles\npython fit.py")).root.message
