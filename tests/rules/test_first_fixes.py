"""A first fix must cure the failure. One that only makes the error vanish comes later, or not at all."""

import pytest

import mldoctor

NO_GRAD = "RuntimeError: element 0 of tensors does not require grad and does not have a grad_fn"
NO_PAD = "ValueError: Asking to pad but the tokenizer does not have a padding token."
NO_GROUP = "ValueError: Default process group has not been initialized, please make sure to call init_process_group."


def raised_in(file, function, error):
    return f'Traceback (most recent call last):\n  File "/env/site-packages/{file}", line 9, in {function}\n{error}'


def fixes_for(log):
    return mldoctor.diagnose(log).diagnoses[0].fixes


FIRST_FIXES = {
    "frozen adapter": (raised_in("transformers/trainer.py", "training_step", NO_GRAD), "is_trainable=True"),
    "bce input": ("RuntimeError: all elements of input should be between 0 and 1", "isfinite"),
    "bce target": ("RuntimeError: all elements of target should be between 0 and 1", "target.max()"),
    "missing samples": (
        "TypeError: default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; "
        "found <class 'NoneType'>",
        "dataset[index] is None",
    ),
    "grey image": (
        "RuntimeError: stack expects each tensor to be equal size, "
        "but got [3, 8, 8] at entry 0 and [1, 8, 8] at entry 1",
        'convert("RGB")',
    ),
    "unused layer": (
        "RuntimeError: Expected to have finished reduction in the prior iteration before starting a new one.",
        "grad is None",
    ),
    "absent rank": ("torch.distributed.DistStoreError: wait timeout after 600000ms, keys: /0", "py-spy"),
    "unloaded shards": (
        "RuntimeError: FSDP parameters should be materialized from meta device before training",
        "set_model_state_dict(",
    ),
    "unloaded weights": ("NotImplementedError: Cannot copy out of meta tensor; no data!", "missing_keys"),
    "no gpu": ("MisconfigurationException: No supported gpu backend found!", "--index-url"),
    "language model": (raised_in("transformers/data/data_collator.py", "torch_call", NO_PAD), "add_special_tokens"),
    "old generated code": (
        raised_in("onnx/onnx_ml_pb2.py", "<module>", "TypeError: Descriptors cannot be created directly."),
        "--upgrade onnx",
    ),
    "moved argument": (
        "TypeError: Accelerator.__init__() got an unexpected keyword argument 'dispatch_batches'",
        "DataLoaderConfiguration(dispatch_batches=",
    ),
}
NEVER_OFFERED = {
    "bce target": ("RuntimeError: all elements of target should be between 0 and 1", "WithLogits"),
    "sharded weights": (
        "RuntimeError: Error(s) in loading state_dict for Net:\n\tsize mismatch for fc.weight: copying a param with "
        "shape torch.Size([0]) from checkpoint, the shape in current model is torch.Size([4, 4]).",
        "strict=False",
    ),
    "one of several ranks": (f"[rank1]: {NO_GROUP}", "world_size=1"),
}


@pytest.mark.parametrize(("log", "cure"), FIRST_FIXES.values(), ids=FIRST_FIXES)
def test_the_cure_comes_first(log, cure):
    assert cure in fixes_for(log)[0].snippet


@pytest.mark.parametrize(("log", "harm"), NEVER_OFFERED.values(), ids=NEVER_OFFERED)
def test_a_fix_that_could_only_hide_the_failure_is_not_offered(log, harm):
    assert [fix.title for fix in fixes_for(log) if harm in fix.snippet] == []


def test_an_import_is_not_called_a_use_of_cuda():
    log = "RuntimeError: Could not start distributed process. Libraries known to initialize device upon import"
    assert "used CUDA" not in mldoctor.diagnose(log).diagnoses[0].title


@pytest.mark.parametrize(
    ("sizes", "dimension", "code", "confidence"),
    [
        ((84, 3), 0, "mixed = left * right", "possible"),
        ((56, 112), 2, "mixed = left * right", "likely"),
        ((10, 64), 1, "hits = outputs == labels", "likely"),
        ((18, 16), 3, "return x + residual", "likely"),
    ],
)
def test_unlike_sizes_are_likely_only_with_a_clue(sizes, dimension, code, confidence):
    error = "RuntimeError: The size of tensor a ({}) must match the size of tensor b ({}) at non-singleton dimension {}"
    stack = f'Traceback (most recent call last):\n  File "/work/fit.py", line 3, in step\n    {code}\n'
    assert mldoctor.diagnose(stack + error.format(*sizes, dimension)).diagnoses[0].confidence == confidence
