"""Expressions, and the quoting that keeps a log's text from becoming code."""

import os
import shlex
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager

from ipy_mldoctor.model.action import SetVariables
from ipy_mldoctor.rules.expressions import Scope
from ipy_mldoctor.rules.snippets import for_a_cell, for_action
from ipy_mldoctor.rules.templates import MissingValueError, as_value, fill

hostile = st.lists(st.sampled_from([*"'\"\\`$;&|#{}()! a", "$(echo x)", "{x}", "'''", '"""']), min_size=1, max_size=8)
seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(hostile.map("".join), st.sampled_from(["{v}", "'{v}'", '"{v}"', 'f"{v}"', "'''{v}'''", "# it's\n {v}"]))
def test_a_value_stays_a_python_string(text, place):
    assert eval(fill(f"({place})", {"v": text}, "python")) == text


@seeded
@given(hostile.map("".join), st.sampled_from(["{v}", "'{v}'", '"{v}"', '"$(printf %s {v})"']))
def test_a_value_stays_a_shell_word(text, place):
    snippet = fill(f"# it's\nprintf %s {place}", {"v": text}, "shell")
    assert subprocess.run(["bash", "-c", snippet], capture_output=True, text=True).stdout == text


@pytest.mark.parametrize("text", ["{__import__('os')}", "$HOME", "a\nb"])
def test_a_cell_does_not_expand_a_value(text):
    cell, _ = for_a_cell(fill("ls {v}", {"v": text}, "shell"))
    code = TransformerManager().transform_cell(cell)
    assert code.count("\n") == 1
    assert "run_cell_magic('bash'" in code or not {"{", "$"} & set(code)


@pytest.mark.parametrize("notebook", [False, True])
@pytest.mark.parametrize(
    ("separator", "present", "merged"), [(":", "old", "new:old"), (",", "old", "old,new"), (":", "", "new")]
)
def test_a_copied_snippet_puts_the_new_item_where_it_wins(notebook, separator, present, merged):
    snippet, _ = for_action(SetVariables((("ITEMS", "new"),), separator), {"notebook": notebook})
    program, show = (sys.executable, "print(os.environ['ITEMS'])") if notebook else ("bash", "printenv ITEMS")
    shown = subprocess.check_output([program, "-c", f"{snippet}\n{show}"], env={**os.environ, "ITEMS": present})
    assert shown.decode().strip() == merged


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("torchrun --nproc_per_node 8 train.py --lr 3e-4 --out=runs/a", " --lr 3e-4 --out=runs/a"),
        ("python prepare.py --all && python src/train.py --config base.py 2>&1 | tee log", " --config base.py"),
        ("python train.py \\\n  --name 'a; b' \\\n  --note=\"c d\"\necho done", " --name 'a; b' --note=\"c d\""),
        ("python train.py --epochs 2 > log", " --epochs 2"),
        ("python train.py --lr 1 --out $HOME/runs", ""),
        ("python train.py --lr 1 --data *.csv", ""),
        ("python pretrain.py --lr 1", ""),
        ("", ""),
    ],
)
def test_a_script_is_run_again_with_all_its_arguments_or_none(command, kept):
    values = {"script": "/job/train.py", "command": command}
    assert fill("python {script:run|x.py} &", values, "shell") == f"python /job/train.py{kept} &"


@seeded
@given(hostile.map("".join))
def test_kept_arguments_stay_words(text):
    snippet = fill("printf '%s\\n' {script:run}", {"script": "a.py", "command": f"python a.py {text}"}, "shell")
    printed = subprocess.run(["bash", "-c", snippet], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == shlex.split(snippet)[2:]


def test_placeholders():
    assert fill("f({a}, {b|8}, {c}) # ${a}", {"a": "x"}, "python") == "f('x', 8, {c}) # ${a}"
    assert fill("allow([{name:bare}])", {"name": "pkg.Config"}, "python") == "allow([pkg.Config])"
    assert fill("rm {path}", {"path": "-rf"}, "shell") == "rm ./-rf"
    assert fill("{version}", {"version": as_value("2.10")}) == "2.10"
    with pytest.raises(MissingValueError):
        fill("{name:bare}", {"name": "exit()"}, "python")


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("1 < a <= 3 and name in ('x', 'y')", True),
        ("size(bytes('1.5 GiB') + bytes('512MiB'))", "2 GiB"),
        ("bytes('2 GB')", 2_000_000_000),
        ("gone > 1", None),
        ("not gone", None),
        ("gone or a == 3", True),
        ("gone and a == 4", False),
        ("known(gone)", False),
        ("a / 0", None),
        ("name * 1000000000000", None),
        ("version('torch', '>=2.6')", True),
        ("version('jax', '>=1')", None),
        ("replace(name, 'x', 'z') if a else 0", "z"),
    ],
)
def test_expression(expression, result):
    assert Scope({"a": 3, "name": "x"}, {"torch": "2.6.0a0+cpu"}.get).evaluate(expression) == result
