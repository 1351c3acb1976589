"""What is said of an error that no rule knows."""

import pytest

from tests.logs.test_roots import diagnose
from tests.support.job_log import SITE

NO_FILE = "FileNotFoundError: [Errno 2] No such file or directory"


@pytest.mark.parametrize(
    ("error", "files", "code", "rules"),
    [
        ("ModuleNotFoundError: No module named 'einops'", ["fit.py"], "import einops", ["package-not-installed"]),
        ("KeyError: 'x'", [f"{SITE}/trl/a.py", f"{SITE}/trl/b.py"], "y = row[key]", ["error-inside-library"]),
        ("KeyError: 'x'", [f"{SITE}/trl/a.py", f"{SITE}/trl/b.py"], "raise KeyError(key)", []),
        (
            "AttributeError: 'MyDPOTrainer' object has no attribute 'x'",
            ["fit.py"],
            "f()",
            ["class-outdated-by-library"],
        ),
        ("AttributeError: 'Table' object has no attribute 'x'", ["fit.py"], "f()", []),
        ("TypeError: ConcatDataset.__init__() got multiple values for argument 'x'", ["fit.py"], "f()", []),
        (
            "TypeError: DataCollatorWithPadding.__init__() got multiple values for argument 'x'",
            ["fit.py"],
            "f()",
            ["class-outdated-by-library"],
        ),
        ("ImportError: cannot import name 'x' from 'tiles' (/app/tiles.py)", [f"{SITE}/maps/a.py"], "import x", []),
        ("AttributeError: module 'tiles' has no attribute 'grid'", [f"{SITE}/maps/a.py"], "getattr(at, name)", []),
        ("ValueError: too many values to unpack", [f"{SITE}/trl/a.py"], "a, b = step()", ["error-inside-library"]),
        ("ValueError: too many values to unpack", [f"{SITE}/trl/a.py"], "a, b = x.shape", []),
        ("AssertionError", [f"{SITE}/trl/a.py"], "assert rows == count", ["error-inside-library"]),
        ("AssertionError: the grid is too wide", [f"{SITE}/trl/a.py"], "assert rows == count, message", []),
        ("KeyError: 'x'", ["fit.py", f"{SITE}/trl/b.py"], "y = row[key]", []),
        (f"{NO_FILE}: 'grid.yaml'", ["fit.py"], "read(path)", ["file-not-found"]),
        ("FileNotFoundError: the tiles are not in place", ["fit.py"], "check()", ["file-not-found"]),
        (f"{NO_FILE}: '{SITE}/tiles/grid.yaml'", ["fit.py"], "read(path)", []),
        (f"{NO_FILE}: 'grid.yaml'", [f"{SITE}/tiles/a.py"], "read(path)", []),
        ("KeyError: 'x'", [f"{SITE}/trl/a.py", f"{SITE}/trl/b.py", "fit.py"], "y = row[key]", []),
    ],
)
def test_a_guess_at_an_unknown_error(error, files, code, rules):
    stack = [line for file in files for line in (f'  File "{file}", line 3, in run', f"    {code}")]
    report = diagnose(stack, [error])
    assert [(one.id, one.confidence) for one in report.diagnoses] == [(rule, "possible") for rule in rules]
    assert report.links


@pytest.mark.parametrize(
    ("error", "other"),
    [
        (f"ImportError: cannot import name 'grid' from 'tiles.util' ({SITE}/tiles/util.py)", "tiles"),
        ("ImportError: cannot import name 'grid'", "tiles"),
        ("ModuleNotFoundError: No module named 'timm.grid'", "timm"),
        ("AttributeError: module 'tiles' has no attribute 'grid'", "tiles"),
        ("AttributeError: module 'itertools' has no attribute 'grid'", "Python"),
        ("AttributeError: 'DeepSpeedZeroOptimizer' object has no attribute 'grid'", "deepspeed"),
        ("AttributeError: 'ModelRunner' object has no attribute 'grid'", "vllm"),
        ("AttributeError: 'ServerArgs' object has no attribute 'grid'", "sglang"),
        ("TypeError: DataCollatorWithPadding.__init__() got multiple values for argument 'grid'", "transformers"),
    ],
)
def test_a_package_that_another_disappoints_is_named_with_it(error, other):
    stack = [f'  File "{SITE}/maps/a.py", line 3, in run', "    from tiles import grid"]
    top = diagnose(["Traceback (most recent call last):", *stack, error]).diagnoses[0]
    assert (top.title, top.confidence) == (f"maps may have been written for another release of {other}", "possible")


@pytest.mark.parametrize(
    ("line", "innermost", "rules"),
    [
        ("import maps", "maps", ["error-inside-library"]),
        ("import maps", "tiles", ["packages-at-odds"]),
        ("exec(program)", "maps", []),
    ],
)
def test_an_error_while_a_package_is_imported_is_not_the_users(line, innermost, rules):
    frames = [("fit.py", "<module>", line), (f"{SITE}/maps/__init__.py", "<module>", "GRID = load()")]
    frames.append((f"{SITE}/{innermost}/grid.py", "load", "return int(text)"))
    stack = [text for file, name, code in frames for text in (f'  File "{file}", line 3, in {name}', f"    {code}")]
    report = diagnose(["Traceback (most recent call last):", *stack, "ValueError: no grid"])
    assert [one.id for one in report.diagnoses] == rules


@pytest.mark.parametrize(
    ("line", "titles"),
    [("from peft.utils import grid", ["peft stumbled in its own code"]), ("import helpers", []), ("peft.grid()", [])],
)
def test_the_cells_line_names_the_import_when_colab_folds_the_frames(line, titles):
    cell = ["<ipython-input-2-1a2b3c> in <cell line: 1>()", f"----> 1 {line}", "", "5 frames"]
    innermost = [f"{SITE}/tiles/grid.py in load(text)", "--> 20     return int(text)", ""]
    report = diagnose(["ValueError     Traceback (most recent call last)"], cell, innermost, ["ValueError: no grid"])
    assert [one.title for one in report.diagnoses] == titles


@pytest.mark.parametrize(
    ("owner", "rule"), [("LlamaForCausalLM", "library-too-old"), ("TilesForCausalLM", "class-outdated-by-library")]
)
def test_only_a_model_of_transformers_itself_is_dated(owner, rule):
    assert top_of(f"AttributeError: '{owner}' object has no attribute 'tp_size'").id == rule


def test_the_frame_of_getattr_shows_whose_class_it_is():
    stack = [f'  File "{SITE}/ray/dag/node.py", line 3, in __getattr__', "    return self.__getattribute__(name)"]
    [top] = diagnose(stack, ["AttributeError: 'Node' object has no attribute 'grid'"]).diagnoses
    assert top.title == "Node may have been written for another release of ray"


def test_none_is_not_taken_for_a_class_of_torch():
    top = top_of("AttributeError: 'NoneType' object has no attribute 'grid'", [f"{SITE}/trl/a.py"], "row.grid()")
    assert top.title == "trl stumbled in its own code"


@pytest.mark.parametrize(
    ("complaint", "file", "first"),
    [
        ("missing 1 required positional argument: 'grid'", "fit.py", "Pass the argument grid"),
        ("got an unexpected keyword argument 'grid'", "fit.py", "Remove the argument grid"),
        ("missing 1 required positional argument: 'self'", "fit.py", "Install the release"),
        ("missing 1 required positional argument: 'grid'", f"{SITE}/trl/a.py", "Upgrade trl"),
    ],
)
def test_a_wrong_call_of_the_users_own_leads_with_the_edit(complaint, file, first):
    assert top_of(f"TypeError: MyDPOTrainer.place() {complaint}", [file]).fixes[0].title.startswith(first)


def top_of(error, files=(), code="step()"):
    stack = [line for file in files for line in (f'  File "{file}", line 3, in run', f"    {code}")]
    return next(iter(diagnose(stack, [error]).diagnoses), None)


@pytest.mark.parametrize(
    ("name", "code", "statement"),
    [
        ("np", "rows = np.zeros(3)", "import numpy as np"),
        ("math", "size = math.ceil(size)", "import math"),
        ("transformers", "transformers.set_seed(1)", "import transformers"),
        ("TensorDataset", "rows = TensorDataset(x)", "from torch.utils.data import TensorDataset"),
        ("LoraConfig", "config = LoraConfig(r=8)", "from peft import LoraConfig"),
        ("load_dataset", "rows = load_dataset(name)", "from datasets import load_dataset"),
        ("dist", "total += dist", None),
        ("token", "login(token)", None),
        ("TileGrid", "grid = TileGrid()", None),
        ("set_seed", "if set_seed:", None),
    ],
)
def test_an_undefined_name_gets_its_import(name, code, statement):
    top = top_of(f"NameError: name '{name}' is not defined", ["fit.py"], code)
    assert (top and top.fixes[0].snippet) == statement


@pytest.mark.parametrize(
    ("error", "files", "offers_pip"),
    [
        (f"ImportError: cannot import name 'grid' from 'tiles.util' ({SITE}/tiles/util.py)", ["fit.py"], True),
        ("ImportError: cannot import name 'grid' from 'openrlhf.util'", [], True),
        ("ModuleNotFoundError: No module named 'tiles.grid'", ["fit.py"], False),
        ("AttributeError: module 'tiles' has no attribute 'grid'", ["fit.py"], False),
    ],
)
def test_pip_is_offered_only_for_a_package_that_is_surely_not_the_users(error, files, offers_pip):
    top = top_of(error, files, "from tiles import grid")
    assert (top.id, top.confidence) == ("package-lacks-name", "possible")
    assert any("pip install" in fix.snippet for fix in top.fixes) == offers_pip


@pytest.mark.parametrize(
    "error",
    [
        "ImportError: cannot import name 'grid' from 'tiles' (/app/tiles.py)",
        "AttributeError: module 'itertools' has no attribute 'grid'",
    ],
)
def test_the_users_own_module_and_pythons_have_no_other_release(error):
    assert top_of(error, ["fit.py"], "from tiles import grid") is None


@pytest.mark.parametrize(
    ("callee", "files", "first_fix"),
    [
        ("TileGrid.__init__", ["fit.py"], "If the call is yours, remove the argument wrap"),
        ("place", ["fit.py", f"{SITE}/maps/a.py"], "Upgrade maps"),
        ("place", ["fit.py"], None),
        ("place", ["fit.py", f"{SITE}/torch/utils/data/fetch.py"], None),
    ],
)
def test_a_refused_keyword_points_to_another_release_unless_the_function_is_the_users(callee, files, first_fix):
    top = top_of(f"TypeError: {callee}() got an unexpected keyword argument 'wrap'", files, "make(wrap=True)")
    assert (top and top.fixes[0].title.partition(", which")[0].partition(", or")[0]) == first_fix


@pytest.mark.parametrize("folder", ["/src/trl/trl", "/src/peft/src/peft", "/src/zero/verl/utils"])
def test_a_library_in_a_checkout_is_not_upgraded_with_pip(folder):
    top = top_of("UnboundLocalError: local variable 'x' referenced", [f"{folder}/a.py", f"{folder}/b.py"])
    assert (top.id, top.fixes[0].snippet.split("\n")[0]) == ("error-inside-library", "git pull")


def test_a_project_of_the_users_is_no_library():
    assert top_of("UnboundLocalError: local variable 'x' referenced", ["/src/maps/maps/a.py"] * 2) is None


def test_a_package_that_only_hands_a_keyword_on_is_not_blamed_for_it():
    error = "TypeError: place() got an unexpected keyword argument 'wrap'"
    top = top_of(error, ["fit.py", f"{SITE}/maps/a.py"], "place(**options)")
    assert top.fixes[0].title.startswith("If the call is yours")


@pytest.mark.parametrize(
    ("error", "command"),
    [
        ("ImportError: No bitsandbytes", "python -m pip install bitsandbytes"),
        ("ImportError: TorchAO is not installed", "python -m pip install torchao"),
        ("ImportError: No backend", None),
        ("ValueError: datasets not found", None),
    ],
)
def test_a_library_that_an_import_error_calls_missing_is_installed(error, command):
    top = top_of(error, ["fit.py"])
    assert (top and top.fixes[0].snippet) == command


def test_advice_that_is_printed_after_a_missing_module_is_not_its_cure():
    top = top_of("ModuleNotFoundError: No module named 'einops'\nPlease update the launcher.", ["fit.py"])
    assert top.id == "package-not-installed"
