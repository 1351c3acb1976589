"""Errors that real Ray raises in a cell."""

import pytest

from tests.notebook.samples import KNOWN_FAILURE, add_pantry_rule
from tests.support.kernel import RAY_INIT, RAY_OPTIONS

pytestmark = pytest.mark.live


@pytest.fixture(scope="module", autouse=True)
def ray(shared):
    shared.run(RAY_INIT).check()
    yield
    shared.run("ray.shutdown()")


def place(card):
    frame = card["root"]["frame"]
    return frame["cell"], frame["line"], frame["code"]


def test_a_task_raises(shared):
    defined = shared.run("@ray.remote\ndef weigh(item):\n    print('weighing')\n    return item['mass']").check()
    cell = shared.run("ray.get(weigh.remote({}))")
    root = cell.card["root"]
    assert (cell.status, root["type"], root["message"]) == ("error", "KeyError", "'mass'")
    assert "weigh" in root["worker"]
    assert place(cell.card) == (defined.count, 4, "return item['mass']")
    assert root["frame"]["cell_id"] == defined.id


def test_a_nested_task_raises(shared):
    cell = shared.run(
        "@ray.remote\ndef inner(text):\n    return int(text)\n"
        "@ray.remote\ndef outer():\n    return ray.get(inner.remote('seven'))\n"
        "ray.get(outer.remote())"
    )
    assert cell.card["root"]["type"] == "ValueError"
    assert "inner" in cell.card["root"]["worker"]
    assert place(cell.card) == (cell.count, 3, "return int(text)")


def test_an_actor_segfaults(shared):
    cell = shared.run(
        "import ctypes\n@ray.remote\nclass Reader:\n    def read(self):\n        return ctypes.string_at(0)\n"
        "reader = Reader.remote()\nray.get(reader.read.remote())"
    )
    shared.wait_until(lambda: cell.card["state"] == "complete")
    assert cell.card["root"]["type"] == "SIGSEGV"
    assert "Reader" in cell.card["root"]["worker"]
    assert place(cell.card) == (cell.count, 5, "return ctypes.string_at(0)")
    # The worker's stack is printed late, under whichever cell runs then.
    assert shared.run("import time; time.sleep(0.5); 1/0").cards == []


def test_a_handled_error_gets_no_card(shared):
    code = "@ray.remote\ndef risky():\n    1/0\ntry:\n    ray.get(risky.remote())\nexcept Exception as e:\n    print(e)"
    assert shared.run(code).check().cards == []


def test_a_train_worker_raises(shared):
    cell = shared.run(
        "import os, time, ray.train\n"
        "from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer\n"
        "def loop():\n"
        "    if ray.train.get_context().get_world_rank() == 1:\n"
        "        [][3]\n"
        "    time.sleep(100)\n"
        "DataParallelTrainer(loop, scaling_config=ray.train.ScalingConfig(num_workers=2),\n"
        "                    run_config=ray.train.RunConfig(storage_path=os.path.abspath('runs'))).fit()",
        timeout=200,
    )
    assert (cell.card["root"]["type"], cell.card["root"]["rank"], cell.card["others"]) == ("IndexError", 1, [])
    assert place(cell.card) == (cell.count, 5, "[][3]")


def test_apply_does_not_claim_to_reach_running_workers(shared):
    add_pantry_rule(shared)
    card = shared.run(f"@ray.remote\ndef cook():\n    {KNOWN_FAILURE}\nray.get(cook.remote())").card
    assert card["diagnoses"][0]["fixes"][0]["needs_restart"]
    said = shared.run("%mldoctor apply 1").check().text
    assert "Running Ray workers do not see it" in said
    assert 'runtime_env={"env_vars": {"PANTRY_SHELF": "top"}}' in said


def test_a_snippet_for_workers_keeps_the_rest_of_their_search_path(shared):
    add_pantry_rule(shared)
    shared.run("%env PANTRY_PRELOAD=fridge.so").check()
    card = shared.run(f"@ray.remote\ndef cook():\n    {KNOWN_FAILURE}\nray.get(cook.remote())").card
    snippet = next(fix["snippet"] for fix in card["diagnoses"][0]["fixes"] if fix["title"] == "Preload the larder")
    shared.run(snippet.replace("ray.init(", f"ray.init({RAY_OPTIONS}, ")).check()
    seen = shared.run("import os\nprint(ray.get(ray.remote(lambda: os.environ['PANTRY_PRELOAD']).remote()))")
    assert "larder.so:fridge.so" in seen.text
