"""Real jobs that fail because their ranks disagree."""

import pytest

from tests.live.proofs import cured
from tests.ray_live.cards import rule, told

pytestmark = pytest.mark.live


def fail(kernel, work, call="launch(work)"):
    defining = kernel.run(work).check()
    card = kernel.run(call).card
    return card, cured([work, call], fix, defining.count) if (fix := card["diagnoses"][0]["fixes"][0])["edits"] else []


def rows(card):
    return [(row["ranks"], row["doing"], row["frame"] and row["frame"]["code"]) for row in card["ranks"]]


# A rank that is slow to exit gets the launcher's signal, and may still exit with status 0. The card must be the same.
SLOW = "\nimport atexit, time\natexit.register(time.sleep, 9)"
ENDINGS = {
    "quick": "",
    "slow": SLOW,
    "signalled too late": f"{SLOW}\nimport os, signal\nsignal.signal(signal.SIGTERM, lambda *_: os._exit(0))",
}


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
def test_a_rank_with_fewer_batches_ends_normally(forking, ending):
    script = """\
%%writefile short.py
import torch, torch.distributed as dist

dist.init_process_group("gloo")
for batch in torch.ones(2 + dist.get_rank(), 3):
    dist.all_reduce(batch)
dist.destroy_process_group()"""
    forking.run(script + ending).check()
    card = forking.run("!torchrun --standalone --nproc-per-node 2 short.py").card
    assert rule(card) == "ranks-uneven-steps"
    assert [row[::2] for row in rows(card)] == [([0], None), ([1], "dist.all_reduce(batch)")]
    assert "rank 0 ended normally" in told(card)
    assert card["notes"] == []


def test_ranks_that_time_out_on_different_lines_and_nobody_is_a_bystander(forking):
    work = """\
def work(rank):
    total = torch.ones(1)
    if rank == 2:
        dist.all_reduce(total)
        print(total)
    dist.barrier()
    return total.item()"""
    card, (mended, _) = fail(forking, work, "launch(work, ranks=3, seconds=2)")
    assert rule(card) == "ranks-collective-in-rank-branch"
    assert rows(card)[0] == ([2], "waited in all_reduce()", "dist.all_reduce(total)")
    assert "`if rank == 2`" in told(card)
    assert card["notes"] == []
    forking.run(f"{mended}\nassert set(launch(work, ranks=3).values()) == {{3}}").check()


def test_evaluating_on_one_rank_through_the_wrapper(forking):
    work = """\
def score(model):
    return model.eval()(torch.ones(2, 3)).shape

def work(rank):
    net = DDP(nn.BatchNorm1d(3))
    if not rank:
        print(score(net))
    dist.barrier()"""
    card, (mended, call) = fail(forking, work, "launch(work, seconds=2)")
    assert rows(card)[0][:2] == ([0], "waited in the DDP model's forward()")
    assert "[2, 3]" in forking.run(f"{mended}\n{call}").check().text


def test_a_batch_that_only_one_rank_has(forking):
    work = """\
def work(rank):
    net = DDP(nn.Conv2d(3, 2, 1))
    for channels in (3, 1 if rank else 3):
        loss = net(torch.ones(2, channels, 4, 4)).sum()
        loss.backward()"""
    card, _ = fail(forking, work)
    assert rule(card) == "ranks-odd-input"
    assert "Only rank 1 got a batch with 1 channels" in told(card)
    assert rows(card)[0][:2] == ([1], "failed with RuntimeError")


def test_an_error_of_every_rank_gets_no_table(forking):
    work = "def work(rank):\n    try:\n        nn.Linear(3, 1)(torch.ones(2, 4))\n    finally:\n        dist.barrier()"
    card, _ = fail(forking, work)
    assert (rule(card), card["ranks"]) == ("matmul-shape-mismatch", [])
