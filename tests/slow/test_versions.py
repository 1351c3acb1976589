"""Runs the live tests again under other versions. docs/versions.md lists them."""

import os
import subprocess
import sys

import pytest

from tests.support.environments import NEWEST, OLDEST, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# These environments have no PyTorch, whose only builds for them run to gigabytes.
WITHOUT_TORCH = "not torch and not train and not taken_port and not free_descriptor"
KERNEL = ("tests/notebook", "tests/crash", "-k", f"{WITHOUT_TORCH} and not ray")
RAY = (
    "tests/notebook/test_ray_errors.py",
    "tests/ray_live/test_dead_workers.py",
    "tests/ray_live/test_door.py",
    "tests/ray_live/test_unawaited.py",
    "tests/crash/test_stacks.py::test_busy_ray_workers",
    "-k",
    WITHOUT_TORCH,
)
# The checkout's own environment runs these on the newest Ray.
# Ray 2.9 sometimes fails to start its Client's server here, probably at its own 30 s limit.
CLUSTER = (
    *(f"tests/ray_live/test_{name}.py" for name in ("hangs", "trials", "other_nodes")),
    "tests/probes/test_on_a_cluster.py",
    "-k",
    f"{WITHOUT_TORCH} and not far_task and not client_init",
)
BROWSER = ("tests/browser", "-k", "copy_and_apply or insert_cell or killed_the_kernel or tab_was_closed")


def run_tests(python, *selection, **variables):
    command = [python, "-m", "pytest", "-q", "--tb=short", "--show-capture=no", "-p", "no:cacheprovider", *selection]
    assert subprocess.run(command, cwd=ROOT, env={**os.environ, **variables}).returncode == 0, "see the output below"


@pytest.mark.parametrize(
    ("environment", "selection"),
    [
        pytest.param(OLDEST, KERNEL, id="oldest-kernel"),
        pytest.param(OLDEST, RAY, id="oldest-ray"),
        pytest.param(OLDEST, CLUSTER, id="oldest-cluster"),
        pytest.param(NEWEST, KERNEL, id="newest-kernel"),
        pytest.param(NEWEST, RAY, id="newest-ray"),
    ],
)
def test_in_a_kernel(environment, selection):
    run_tests(environment.built().python, *selection)


@pytest.mark.parametrize(("server", "kernel"), [(OLDEST, NEWEST), (NEWEST, OLDEST)], ids=lambda each: each.name)
def test_in_jupyterlab_with_the_kernel_in_another_environment(server, kernel):
    pythons = {"MLDOCTOR_SERVER_PYTHON": server.built().python, "MLDOCTOR_KERNEL_PYTHON": kernel.built().python}
    run_tests(sys.executable, *BROWSER, **pythons)
