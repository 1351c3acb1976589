"""Mistakes with tensors, autograd and checkpoints, in one kernel."""

import pytest

from tests.proofs.harness import LOAD_EXTENSION, Proof, card_of
from tests.support.kernel import Kernel

pytestmark = pytest.mark.live

UNSAFE_CHECKPOINT = """
    path, checkpoint = "run.pt", None
    torch.save({"ratio": __import__("fractions").Fraction(1, 3)}, path)
"""
LOAD = "checkpoint = torch.load(path)"
LOADED = "assert checkpoint['ratio'] * 3 == 1"
BATCH_NORM = "model, dataset = nn.BatchNorm1d(4), torch.randn(33, 4)"
LOADER = "loader = DataLoader(dataset, batch_size=32)"

PROOFS = [
    Proof(
        "broadcast-shape-mismatch",
        "argmax",
        (
            "outputs, labels, correct = torch.eye(3)[[0, 1, 2, 2]], torch.tensor([0, 1, 2, 0]), None",
            "correct = (outputs == labels).sum()",
        ),
        replaces="correct = (outputs == labels).sum()",
        check="assert correct == 3",
    ),
    Proof(
        "json-key-is-not-plain",
        "convert",
        ("import json, numpy\nmapping = {key: 'a' for key in numpy.unique([3, 3])}", "out = json.dumps(mapping)"),
        check="assert json.loads(out) == {'3': 'a'}",
    ),
    Proof(
        "yaml-load-needs-loader",
        "safe-load",
        ("import io, yaml\nfile, config = io.StringIO('rate: 0.1'), None", "config = yaml.load(file)"),
        replaces="config = yaml.load(file)",
        check="assert config == {'rate': 0.1}",
    ),
    Proof(
        "output-folder-missing",
        "create",
        ('with open("scores/first/all.txt", "w") as file:\n    file.write("0.9")',),
        check='assert open("scores/first/all.txt").read() == "0.9"',
    ),
    Proof(
        "datasets-map-function-needs-arguments",
        "fn-kwargs",
        (
            "import datasets\ndataset, factor = datasets.Dataset.from_dict({'x': [1, 2]}), 3",
            "def function(row, factor):\n    return {'y': row['x'] * factor}",
            "dataset = dataset.map(function)",
        ),
        replaces="dataset = dataset.map(function)",
        check="assert list(dataset['y']) == [3, 6]",
    ),
    Proof(
        "weights-only-load",
        "allow-class",
        (UNSAFE_CHECKPOINT, LOAD),
        check=LOADED,
        cleanup="torch.serialization.clear_safe_globals()",
    ),
    Proof("weights-only-load", "check-off", (UNSAFE_CHECKPOINT, LOAD), check=LOADED, replaces=LOAD),
    Proof(
        "weights-only-load",
        "old-default",
        (UNSAFE_CHECKPOINT, LOAD),
        check=LOADED,
        apply=True,
        cleanup="os.environ.pop('TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD', None)",
    ),
    Proof(
        "state-dict-prefix",
        "strip-prefix",
        (
            "model = nn.Linear(2, 2)\nstate = nn.DataParallel(nn.Linear(2, 2)).state_dict()",
            "model.load_state_dict(state)",
        ),
        check="assert model.weight.equal(state['module.weight'])",
        replaces="model.load_state_dict(state)",
    ),
    Proof(
        "state-dict-nested",
        "inner-dict",
        (
            "model = nn.Linear(2, 2)\ncheckpoint = {'epoch': 3, 'state_dict': nn.Linear(2, 2).state_dict()}",
            "model.load_state_dict(checkpoint)",
        ),
        check="assert model.weight.equal(checkpoint['state_dict']['weight'])",
        replaces="model.load_state_dict(checkpoint)",
    ),
    Proof(
        "state-dict-size-mismatch",
        "load-what-fits",
        (
            """
            def classifier(classes):
                return nn.Sequential(nn.Linear(4, 4), nn.Linear(4, classes))

            model, state = classifier(3), classifier(10).state_dict()
            """,
            "model[0].reset_parameters()  # a failed load has copied what fits\nmodel.load_state_dict(state)",
        ),
        check="assert model[0].weight.equal(state['0.weight'])",
        replaces="model.load_state_dict(state)",
    ),
    Proof(
        "checkpoint-device-missing",
        "map-to-cpu",
        (
            """
            from unittest import mock

            path, state = "gpu.pt", None
            with mock.patch("torch.serialization.location_tag", return_value="cuda:99"):  # as a GPU would tag it
                torch.save(torch.ones(2), path)
            """,
            "state = torch.load(path)",
        ),
        check="assert state.tolist() == [1, 1]",
        replaces="state = torch.load(path)",
    ),
    Proof(
        "autograd-backward-twice",
        "detach",
        (
            """
            cell, hidden = nn.RNNCell(2, 2), torch.zeros(1, 2)
            for step in range(2):
                hidden = cell(torch.ones(1, 2), hidden)
                hidden.sum().backward()
            out = cell.bias_ih.grad
            """,
        ),
        check="assert step == 1 and out.any()",
        after="hidden.sum().backward()",
    ),
    Proof(
        "autograd-inplace",
        "out-of-place",
        ("y = torch.ones(2, requires_grad=True)\nx = y.sigmoid()\nx += y\nx.sum().backward()",),
        check="assert y.grad.allclose(1 + y.sigmoid() * (1 - y.sigmoid()))",
        replaces="x += y",
    ),
    Proof(
        "autograd-leaf-inplace",
        "no-grad",
        (
            "weight, learning_rate = torch.ones(2, requires_grad=True), 0.1\nweight.sum().backward()",
            "weight -= learning_rate * weight.grad",
        ),
        check="assert weight.allclose(torch.tensor(0.9)) and weight.requires_grad",
        replaces="weight -= learning_rate * weight.grad",
    ),
    Proof(
        "backward-non-scalar",
        "average",
        ("out = torch.ones(3, requires_grad=True)\nloss = out * 2", "loss.backward()"),
        check="assert out.grad.allclose(torch.tensor(2 / 3))",
        replaces="loss.backward()",
    ),
    Proof(
        "inference-tensor-in-training",
        "clone",
        (
            "with torch.inference_mode():\n    features = torch.ones(1, 2)",
            "out = nn.Linear(2, 1)\nout(features).sum().backward()",
        ),
        check="assert out.weight.grad.tolist() == [[1, 1]]",
    ),
    Proof(
        "batch-of-one",
        "drop-last",
        (BATCH_NORM, LOADER, "out = [model(batch) for batch in loader]"),
        check="assert [len(normed) for normed in out] == [32]",
        replaces=LOADER,
    ),
    Proof("batch-of-one", "eval", (BATCH_NORM, "out = model(dataset[:1])"), check="assert out.shape == (1, 4)"),
    Proof(
        "conv-channel-mismatch",
        "channels-first",
        ("x = torch.ones(2, 16, 16, 3)", "out = nn.Conv2d(3, 4, 3)(x)"),
        check="assert out.shape == (2, 4, 14, 14)",
    ),
    Proof(
        "matmul-shape-mismatch",
        "in-features",
        ("layer = nn.Linear(12, 5)", "out = layer(torch.ones(2, 20))"),
        check="assert out.shape == (2, 5)",
    ),
    Proof(
        "dtype-mismatch",
        "cast-input",
        ("model, inputs = nn.Linear(2, 2), torch.ones(1, 2, dtype=torch.float64)", "out = model(inputs)"),
        check="assert out.equal(model(torch.ones(1, 2)))",
    ),
    Proof(
        "indices-not-long",
        "cast-labels",
        ("labels = torch.tensor([0.0, 1.0])", "out = nn.functional.cross_entropy(torch.ones(2, 3), labels)"),
        check="assert abs(out.exp() - 3) < 1e-5",
    ),
    Proof(
        "label-out-of-range",
        "ignore-index",
        ("criterion = nn.CrossEntropyLoss()", "out = criterion(torch.ones(2, 3), torch.tensor([1, 255]))"),
        check="assert abs(out.exp() - 3) < 1e-5",
    ),
    Proof(
        "bce-input-out-of-range",
        "with-logits",
        ("criterion = nn.BCELoss()", "out = criterion(torch.tensor([2.5]), torch.tensor([1.0]))"),
        check="assert out.allclose(-torch.tensor(2.5).sigmoid().log())",
    ),
    Proof(
        "view-not-contiguous",
        "reshape",
        ("x = torch.ones(2, 3).t()\nx = x.view(-1)",),
        check="assert x.shape == (6,)",
        replaces="x = x.view(-1)",
    ),
    Proof(
        "grad-tensor-to-numpy",
        "detach",
        ("tensor = torch.ones(2, requires_grad=True)\narray = tensor.numpy()",),
        check="assert array.tolist() == [1, 1]",
        replaces="array = tensor.numpy()",
    ),
    Proof(
        "nondeterministic-operation",
        "warn-only",
        ("torch.use_deterministic_algorithms(True)", "out = torch.zeros(2).put_(torch.tensor([0]), torch.ones(1))"),
        check="assert out.tolist() == [1, 0] and torch.are_deterministic_algorithms_enabled()",
        cleanup="torch.use_deterministic_algorithms(False)",
    ),
    Proof(
        "collate-uneven-samples",
        "pad",
        (
            "dataset, collate_fn = [(torch.ones(length), 0) for length in (3, 5)], None",
            "out = list(DataLoader(dataset, batch_size=2, collate_fn=collate_fn))",
        ),
        check="assert out[0][0].tolist() == [[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]",
    ),
    Proof(
        "collate-unsupported-type",
        "drop-none",
        (
            "dataset, collate_fn = [None, torch.ones(2)], None",
            "out = list(DataLoader(dataset, batch_size=2, collate_fn=collate_fn))",
        ),
        check="assert out[0].tolist() == [[1, 1]]",
    ),
]


@pytest.fixture(scope="module")
def torch_kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("torch")) as kernel:
        kernel.run(LOAD_EXTENSION).check()
        kernel.run("import os, torch\nfrom torch import nn\nfrom torch.utils.data import DataLoader").check()
        yield kernel


@pytest.mark.parametrize("proof", PROOFS, ids=str)
def test_the_fix_cures_the_failure(proof, torch_kernel):
    proof.prove(torch_kernel)


def test_a_cut_off_checkpoint_is_found_and_named(torch_kernel):
    torch_kernel.run("torch.save(torch.ones(9000), 'last.pt')\nos.truncate('last.pt', 20000)").check()
    diagnosis = card_of(torch_kernel, "torch.load('last.pt')")["diagnoses"][0]
    assert (diagnosis["id"], diagnosis["confidence"]) == ("corrupt-checkpoint", "confirmed")
    assert "last.pt (19.53 KiB) is cut off" in diagnosis["checks"][0]["detail"]


def test_a_fix_that_is_used_wrongly_proves_nothing(torch_kernel):
    beside_the_bug = Proof(
        "backward-non-scalar",
        "average",
        ("loss = torch.ones(3, requires_grad=True)", "loss.backward()"),
        check="assert out.grad.allclose(torch.tensor(2 / 3))",
    )
    with pytest.raises(AssertionError, match="scalar outputs"):
        beside_the_bug.prove(torch_kernel)


def test_a_check_that_passes_without_the_fix_proves_nothing(torch_kernel):
    cells = ("loss = torch.ones(3, requires_grad=True)", "loss.backward()\nout = 1")
    silenced = Proof("backward-non-scalar", "average", cells, replaces="loss.backward()", check="assert out == 1")
    with pytest.raises(AssertionError, match="proves nothing"):
        silenced.prove(torch_kernel)


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("inputs[1, 0] = torch.nan", "data holds NaN"),
        ("model[0].weight.data.fill_(torch.nan)", "model makes NaN"),
        ("model = model[0]\nmodel.bias.data.fill_(9)", "sigmoid"),
    ],
)
def test_the_first_fix_for_binary_cross_entropy_names_the_cause(torch_kernel, fault, verdict):
    torch_kernel.run("inputs, target = torch.ones(2, 3), torch.ones(2, 1)").check()
    torch_kernel.run(f"model = nn.Sequential(nn.Linear(3, 1), nn.Sigmoid())\n{fault}\noutput = model(inputs)").check()
    first = card_of(torch_kernel, "nn.BCELoss()(output, target)")["diagnoses"][0]["fixes"][0]
    assert verdict in str([error["evalue"] for error in torch_kernel.run(first["snippet"]).errors])


def test_fractional_labels_are_not_cut_off_silently(torch_kernel):
    failing = "labels = torch.tensor([0.3, 0.9])\nnn.functional.cross_entropy(torch.ones(2, 3), labels)"
    first = card_of(torch_kernel, failing)["diagnoses"][0]["fixes"][0]
    assert [error["ename"] for error in torch_kernel.run(first["snippet"]).errors] == ["AssertionError"]
