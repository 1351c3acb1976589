"""An error gets the same answer when a handler, a terminal or a web page has passed it on."""

import pytest

from tests.logs.test_roots import diagnose

START = [f"INFO preparing part {letter}" for letter in "abcdefghijklmnopqrst"]
HEADER = "Traceback (most recent call last):"
STACK = [HEADER, '  File "fit.py", line 3, in <module>', "    main()"]
ERRORS = [
    ("ImportError", "cannot import name 'FluxPipeline' from 'diffusers'", "library-too-old"),
    ("TypeError", "Trainer.__init__() got an unexpected keyword argument 'processing_class'", "library-too-old"),
    ("AttributeError", "'DistributedDataParallel' object has no attribute 'encode'", "ddp-hides-attribute"),
    ("AttributeError", "module diffusers has no attribute FluxPipeline", "library-too-old"),
    ("AttributeError", "'MyDPOTrainer' object has no attribute 'grid'", "class-outdated-by-library"),
    ("OSError", "libcudart.so.11.0: cannot open shared object file: No such file or directory", "cuda-library-missing"),
    ("RuntimeError", "NCCL error: invalid usage (run with NCCL_DEBUG=WARN for details)", "nccl-invalid-usage"),
]
RETELLINGS = {
    "alone": lambda kind, message: [message],
    "in a sentence": lambda kind, message: [f"The second cell stops with {kind}: {message}"],
    "logged with str": lambda kind, message: [*START, f"ERROR Could not load the model: {message}"],
    "logged with repr": lambda kind, message: [*START, f"ERROR The job failed: {kind}({message!r})"],
    "in the record of a cut traceback": lambda kind, message: [*START, f"ERROR {message}", f"ERROR {HEADER}"],
    "above a cut traceback": lambda kind, message: [*START, f"!!! Exception while loading !!! {message}", HEADER],
}


def top_rule(*parts):
    return next((diagnosis.id for diagnosis in diagnose(*parts).diagnoses), None)


@pytest.mark.parametrize("retelling", RETELLINGS)
@pytest.mark.parametrize(("kind", "message", "rule"), ERRORS)
def test_a_retold_error_keeps_its_rule(retelling, kind, message, rule):
    assert top_rule(RETELLINGS[retelling](kind, message)) == rule


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        (["RuntimeError: mat1 and mat2 shapes cannot", "be multiplied (8x512 and 256x4)"], "matmul-shape-mismatch"),
        (["ImportError: cannot import name", "'FluxPipeline' from 'diffusers'"], "library-too-old"),
    ],
)
def test_a_message_that_was_broken_in_two_keeps_its_rule(lines, rule):
    assert top_rule(STACK, lines) == rule


def test_a_single_break_between_words_keeps_its_space():
    first = "ValueError: the grid of tiles that was asked for is too wide for any of these"
    assert diagnose(STACK, [first, "maps"]).root.message.endswith("these maps")


@pytest.mark.parametrize("method", ["init", "**init**"])
def test_markdown_may_have_taken_the_underscores_of_a_constructor(method):
    error = f"TypeError: Trainer.{method}() got an unexpected keyword argument 'processing_class'"
    assert top_rule([error]) == "library-too-old"


@pytest.mark.parametrize(("kind", "message", "rule"), ERRORS[:2])
def test_a_title_may_have_lost_its_quotation_marks(kind, message, rule):
    assert top_rule([f"{kind}: {message}".replace("'", "")]) == rule


def test_an_error_that_ends_with_a_warning_is_an_error():
    report = diagnose(["Cannot map the tiles on this device. WARNING: the fallback_mode is slow."])
    assert report.root.line == 1


@pytest.mark.parametrize("name", ["NVMLError_NoGrid", "tilesGridError", "DeprecatedGrid"])
def test_a_class_with_an_unusual_name_is_an_error_without_its_stack(name):
    assert diagnose([f"tiles.{name}: the old grid"]).root.type == name


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("tiles.errors.GridTimeoutError", "GridTimeoutError"),
        ("StopIteration: Caught StopIteration in replica 0 on device 0.", "StopIteration"),
        ("zlib.error: incorrect header check", "error"),
    ],
)
def test_a_last_line_that_hardly_looks_like_an_error_is_one(line, kind):
    assert diagnose([line]).root.type == kind


def test_a_class_that_is_named_in_source_code_is_no_error():
    assert diagnose(["RETRIED = (", "    tiles.errors.GridTimeoutError", ")"]).root is None


def test_an_error_that_lost_its_backticks_keeps_its_rule():
    error = "ValueError: DeepSpeed is not compatible with `device_map`. n_gpu: 2, local_world_size: 1."
    assert top_rule([error.replace("`", "")]) == top_rule([error]) == "swift-needs-one-process-per-gpu"


def test_a_module_that_ends_in_ing_is_no_word_on_what_the_job_is_doing():
    assert diagnose(["tiling.grids.InvalidGrid: the old grid"]).root.type == "InvalidGrid"


def test_a_search_leaves_out_the_drive_of_a_path():
    [link] = diagnose(STACK, [r"ValueError: no tiles in C:\maps\grid"]).links
    assert "+no+tiles+in&" in link.url


@pytest.mark.parametrize(
    "line",
    [
        "WARNING Could not load the plug-in: cannot import name 'FluxPipeline' from 'diffusers'",
        "INFO The last try ended with: ValueError('no tiles were found')",
        "    'model' if has_failed else 'cannot be loaded at all',",
    ],
)
def test_a_warning_or_a_line_of_source_is_no_failure(line):
    assert diagnose([line]).root is None


def test_an_error_that_was_logged_at_the_start_of_a_healthy_run_is_no_failure():
    logged = "ERROR Loader error: No module named 'triton_kernels.routing'"
    assert diagnose([logged], START).root is None


def test_a_line_that_quotes_the_exception_goes_before_a_general_one():
    lines = ["Failed to load the model.", "Error when loading it: ValueError: the grid has no rows"]
    assert diagnose(lines).root.line == 2


def test_a_warning_whose_text_begins_on_the_next_line_is_no_failure():
    lines = ["tiles.py:104: UserWarning: ", "Error while fetching it: Secrets can only be fetched when it is open."]
    assert diagnose(lines).root is None


@pytest.mark.parametrize("source", ['raise OSError(f"No space left on device {disk}")', "assert len(rows) == 1"])
def test_a_stack_that_is_cut_at_both_ends_is_a_failure_if_it_ends_by_raising(source):
    report = diagnose(STACK[1:], ['  File "grid.py", line 9, in place', f"    {source}"])
    assert (report.root.frame.line, report.diagnoses) == (9, ())
    assert "ends before" in report.root.message


def test_a_printed_stack_is_no_failure():
    caller = ['  File "fit.py", line 3, in <module>', "    assert place(grid)"]
    assert diagnose(caller, ['  File "grid.py", line 9, in place', "    traceback.print_stack()"]).root is None


@pytest.mark.parametrize("start", ['"accelerate', 'ile "/env/accelerate'])
def test_a_frame_may_have_lost_the_word_file(start):
    assert top_rule([f'{start}/accelerator.py", line 9, in load_state', "KeyError: 'step'"]) is not None


def test_the_last_field_of_torchruns_table_tells_the_signal_alone():
    assert diagnose(["traceback : Signal 9 (SIGKILL) received by PID 41"]).root.type == "SIGKILL"


def test_the_indented_lines_of_a_pasted_warning_do_not_make_it_a_log():
    warning = "WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions. xFormers was built for:"
    report = diagnose([warning], [f"    part {letter} of the build differs" for letter in "abcdef"])
    assert (report.root, report.diagnoses[0].id) == (None, "xformers-built-for-other-torch")


def test_a_warning_ends_with_its_indented_lines():
    warning = ["WARNING: two settings differ:", "    the first and the second"]
    report = diagnose(warning, ["Ray does not allocate any GPUs on the driver node."])
    assert (report.root.line, report.diagnoses[0].confidence) == (3, "likely")


@pytest.mark.parametrize(
    ("lead", "rule"), [("The download failed with this error: ", "hf-hub-unreachable"), ("", None)]
)
def test_in_a_longer_paste_a_bare_message_must_be_called_a_failure(lead, rule):
    message = "An error happened while trying to locate the file on the Hub."
    assert (
        top_rule([lead + message], [f"  --{letter}  sets the option {letter}" for letter in "abcdefghijklmnop"]) == rule
    )
