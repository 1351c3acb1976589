"""Each format gives its root. `>>> ` marks the line that states it."""

import subprocess
import sys
import textwrap

import pytest

import mldoctor
from tests.support.job_log import SITE, table


def marked(log):
    lines = textwrap.dedent(log).strip("\n").split("\n")
    (number,) = [number for number, line in enumerate(lines, 1) if ">>> " in line]
    return "\n".join(lines).replace(">>> ", "") + "\n", number


FORMATS = {
    "Slurm's line at the end of an unfinished one": (
        """
        step:14 - loss:0.4 - time:1.2
        >>> step:15 - loss:0.3slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-03-01T10:00:00 ***
        """,
        {"message": "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-03-01T10:00:00 ***"},
    ),
    "cut off at the top": (
        """
            rows = parse(path)
          File "/home/me/io.py", line 8, in parse
            return table[key]
        >>> KeyError: 'split'
        """,
        {"type": "KeyError", "message": "'split'", "file": "/home/me/io.py", "code": "return table[key]"},
    ),
    "indentation lost": (
        """
        Traceback (most recent call last):
        File "/home/me/io.py", line 8, in parse
        raise BadShard("empty")
        >>> loaders.BadShard: empty
        """,
        {"type": "BadShard", "code": 'raise BadShard("empty")'},
    ),
    "Python 3.13 with source over several lines": (
        """
        Traceback (most recent call last):
          File "/home/me/fit.py", line 3, in <module>
            check(
            ~~~~~^
                "CUDA out of memory. Tried to allocate",
            ...<2 lines>...
            )
            ^
        >>> TypeError: check() takes no arguments
        """,
        {"type": "TypeError", "rules": []},
    ),
    "a class named in one word": (
        """
        Traceback (most recent call last):
          File "/home/me/fit.py", line 3, in <module>
            raise Stale("old cache")
        >>> Stale: old cache
        """,
        {"type": "Stale"},
    ),
    "Python 3.13's colours, without a header": (
        """
          File \x1b[35m"/home/me/fit.py"\x1b[0m, line \x1b[35m2\x1b[0m
            print\x1b[1;31m(\x1b[0m"a"
        >>> \x1b[1;35mSyntaxError\x1b[0m: \x1b[35m'(' was never closed\x1b[0m
        """,
        {"type": "SyntaxError", "frame_line": 2},
    ),
    "torchrun's table in 1.9": (
        """
        Root Cause:
        [0]:
          time: 2021-08-01_10:00:00
          rank: 3 (local_rank: 3)
        >>>   exitcode: -9 (pid: 123)
          error_file: <N/A>
        """,
        {"type": "SIGKILL", "rank": 3},
    ),
    "an error during cleanup": (
        """
        Traceback (most recent call last):
          File "/home/me/fit.py", line 3, in <module>
            fit()
        >>> ValueError: no samples

        During handling of the above exception, another exception occurred:

        Traceback (most recent call last):
          File "/home/me/fit.py", line 5, in <module>
            writer.close()
        NameError: name 'writer' is not defined
        """,
        {"type": "ValueError"},
    ),
    "a lookup replaced by a better error": (
        """
        Traceback (most recent call last):
          File "/home/me/fit.py", line 3, in build
            return MODELS[name]
        KeyError: 'resnet'

        During handling of the above exception, another exception occurred:

        Traceback (most recent call last):
          File "/home/me/fit.py", line 5, in build
            raise ValueError(f"unknown model {name}")
        >>> ValueError: unknown model resnet
        """,
        {"type": "ValueError"},
    ),
    "IPython 7": (
        """
        ZeroDivisionError                         Traceback (most recent call last)
        <ipython-input-4-0a1b2c3d4e5f> in <module>
              1 total = 0
        ----> 2 mean = 3 / total

        >>> ZeroDivisionError: division by zero
        """,
        {"cell": 4, "frame_line": 2, "code": "mean = 3 / total"},
    ),
    "IPython 8": (
        f"""
        ValueError                                Traceback (most recent call last)
        Cell In[7], line 3
        ----> 3 fit(rows)

        File {SITE}/pandas/core/frame.py:12, in DataFrame.take(self)
             11 except KeyError:
        ---> 12     raise ValueError("bad axis")

        >>> ValueError: bad axis
        """,
        {"cell": 7, "frame_line": 3, "code": "fit(rows)"},
    ),
    "IPython 8.0": (
        """
        ZeroDivisionError                         Traceback (most recent call last)
        Input In [4], in <cell line: 2>()
        ----> 2 mean = 3 / total

        >>> ZeroDivisionError: division by zero
        """,
        {"cell": 4, "function": "<module>"},
    ),
    "nested Ray tasks": (
        """
        ray.exceptions.RayTaskError(OSError): ray::outer() (pid=11, ip=10.0.0.1)
          File "/home/me/job.py", line 9, in outer
            return ray.get(inner.remote())
        ray.exceptions.RayTaskError(OSError): ray::Reader.inner() (pid=12, ip=10.0.0.2, actor_id=ab, repr=<Reader>)
          File "/home/me/job.py", line 4, in inner
        >>> OSError: bad magic
        """,
        {"worker": "Reader.inner", "pid": 12, "host": "10.0.0.2", "frame_line": 4},
    ),
    "a Ray actor's death": (
        """
        (Driver pid=5) >>> ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task.
        (Driver pid=5)     class_name: Reader
        (Driver pid=5)     pid: 12
        (Driver pid=5)     ip: 10.0.0.2
        """,
        {"worker": "Reader", "pid": 12, "host": "10.0.0.2"},
    ),
    "mp.spawn": (
        """
        torch.multiprocessing.spawn.ProcessRaisedException:

        -- Process 3 terminated with the following error:
        Traceback (most recent call last):
          File "/home/me/job.py", line 4, in run
            assert ready
        >>> AssertionError
        Set HYDRA_FULL_ERROR=1 for more.
        """,
        {"type": "AssertionError", "message": "", "rank": 3},
    ),
    "DataLoader": (
        """
        ValueError: Caught ValueError in DataLoader worker process 2.
        Original Traceback (most recent call last):
          File "/home/me/data.py", line 4, in __getitem__
            return decode(row)
        >>> ValueError: not a JPEG
        """,
        {"worker": "DataLoader worker 2", "message": "not a JPEG"},
    ),
    "vLLM": (
        """
        (EngineCore_DP0 pid=7) ERROR 01-09 08:00:00 [core.py:70] Traceback (most recent call last):
        (EngineCore_DP0 pid=7) ERROR 01-09 08:00:00 [core.py:70]   File "/home/me/model.py", line 4, in load
        (EngineCore_DP0 pid=7) ERROR 01-09 08:00:00 [core.py:70]     weights[name]
        (EngineCore_DP0 pid=7) ERROR 01-09 08:00:00 [core.py:70] >>> KeyError: 'gate.bias'
        Traceback (most recent call last):
          File "/home/me/serve.py", line 2, in <module>
            LLM("m")
        RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}
        """,
        {"worker": "EngineCore_DP0", "code": "weights[name]"},
    ),
    "DeepSpeed": (
        """
        [2026-01-09 08:00:00,100] [INFO] [launch.py:319:sigkill_handler] Killing subprocess 41
        >>> [2026-01-09 08:00:01,100] [ERROR] [launch.py:325:sigkill_handler] ['a'] exits with return code = -9
        """,
        {"type": "SIGKILL"},
    ),
    "Lightning": (
        ">>> [rank: 1] Child process with PID 88 terminated with code -11. Forcefully terminating all other processes",
        {"type": "SIGSEGV", "pid": 88},
    ),
    "squeezed into one line": (
        '>>> File "/home/me/io.py", line 8, in parse return table[key] KeyError: 3',
        {"type": "KeyError", "frame_line": 8},
    ),
    "pasted from the middle of a frame": (
        'me\\io.py", line 8, in parse\n    return table[key]\n>>> KeyError: 3',
        {"type": "KeyError", "frame_line": 8},
    ),
    "inside a repr": (
        r""">>> Error('Traceback (most recent call last):\n  File "io.py", line 8, in f\nOSError: gone\n')""",
        {"type": "OSError", "frame_line": 8},
    ),
    "an exception that reports a signal": (
        ">>> Exception: process 3 terminated with signal SIGKILL",
        {"type": "SIGKILL"},
    ),
    "a prefix of unknown form": (
        """
        <svc#7|x> Traceback (most recent call last):
        <svc#8|x>   File "/home/me/io.py", line 8, in parse
        <svc#9|x>     return table[key]
        <svc#10|x> >>> KeyError: 'split'
        """,
        {"type": "KeyError", "code": "return table[key]"},
    ),
    "two processes writing at once": (
        """
        Traceback (most recent call last):
          File "/home/me/io.py", line 8, in <module>
            import_thing()import_thing()
        >>> LookupErrorLookupError: : no such codec
        """,
        {"type": "LookupError", "message": "no such codec"},
    ),
    "faulthandler": (
        """
        >>> Fatal Python error: Segmentation fault

        Thread 0x00007f01 (most recent call first):
          File "/home/me/log.py", line 3 in flush

        Current thread 0x00007f02 (most recent call first):
          File "/usr/lib/python3.11/ctypes/__init__.py", line 519 in string_at
          File "/home/me/peek.py", line 2 in <module>
        """,
        {"type": "SIGSEGV", "file": "/home/me/peek.py"},
    ),
    "C++ terminate": (
        """
        terminate called after throwing an instance of 'std::out_of_range'
        >>>   what():  map::at
        Aborted (core dumped)
        """,
        {"type": "std::out_of_range", "message": "map::at"},
    ),
    "C++ terminate in Ray": (
        ">>> [2025-03-01 10:00:00,000 E 41 41] logging.cc:118: Unhandled exception: St12out_of_range. what(): map::at",
        {"type": "std::out_of_range", "message": "map::at"},
    ),
    "torch's C++ error in Ray": (
        ">>> [2025-03-01 10:00:00,000 E 41 41] logging.cc:118: Unhandled exception: N3c105ErrorE. what(): no rows left",
        {"type": "c10::Error", "message": "no rows left"},
    ),
    "glog": (
        """
        >>> F0109 08:00:00.123456  4411 arena.cc:52] Check failed: size > 0 (0 vs. 0)
        *** Check failure stack trace: ***
        *** SIGABRT received at time=1767945600 on cpu 3 ***
        """,
        {"message": "Check failed: size > 0 (0 vs. 0)"},
    ),
    "the JVM": (
        """
        # A fatal error has been detected by the Java Runtime Environment:
        #
        >>> #  SIGSEGV (0xb) at pc=0x00007f10, pid=12, tid=13
        # Problematic frame:
        # C  [libzip.so+0x4a10]  newEntry+0x60
        """,
        {"type": "SIGSEGV", "rules": ["jvm-fatal-error"]},
    ),
    "a CUDA assertion before its exception": (
        """
        >>> Loss.cu:250: nll_loss_kernel: block: [0,0,0], thread: [4,0,0] Assertion `t >= 0 && t < n_classes` failed.
        Traceback (most recent call last):
          File "/home/me/fit.py", line 30, in <module>
            loss.backward()
        RuntimeError: CUDA error: device-side assert triggered
        """,
        {"rules": ["label-out-of-range"], "file": "/home/me/fit.py"},
    ),
    "argparse": (
        "usage: fit.py [-h] --out OUT\n>>> fit.py: error: argument --out: expected one argument",
        {"type": "UsageError"},
    ),
    "Click": ("Usage: ray start [OPTIONS]\n\n>>> Error: No such option: --gpus", {"message": "No such option: --gpus"}),
    "a missing script": (
        ">>> /venv/bin/python3: can't open file 'fit.py': [Errno 2] No such file",
        {"type": "UsageError"},
    ),
    "a missing command": (
        ">>> job.sh: line 9: torchrn: command not found\nsrun: error: gpu1: task 0: Exited with exit code 127",
        {"type": "ShellError"},
    ),
    "the shell": (">>> run.sh: line 4:  7311 Floating point exception(core dumped) python a.py", {"type": "SIGFPE"}),
    "a progress bar": (">>> load:  40%|████  | 2/5 [00:09<00:13,  4.5s/it]Killed", {"type": "SIGKILL"}),
    "Slurm": (
        """
        srun: error: gpu3: task 2: Killed
        >>> slurmstepd: error: Detected 1 oom_kill event in StepId=5.0. Some of the step tasks have been OOM Killed.
        """,
        {"rules": ["slurm-oom-kill"]},
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_format(name):
    log, expected = FORMATS[name]
    text, number = marked(log)
    report = mldoctor.diagnose(text).to_dict()
    frame = report["root"]["frame"] or {}
    found = {**frame, "frame_line": frame.get("line"), **report["root"]}
    found["rules"] = [diagnosis["id"] for diagnosis in report["diagnoses"]]
    assert {key: found.get(key) for key in ("line", *expected)} == {"line": number, **expected}
    assert report["others"] == []


def printed_by_python(tmp_path, program):
    (tmp_path / "program.py").write_text(textwrap.dedent(program))
    return subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True).stderr


def test_a_real_exception_group_gives_each_member(tmp_path):
    log = printed_by_python(
        tmp_path,
        """
        errors = []
        for text in ("{}['a']", "int('b')"):
            try:
                eval(text)
            except Exception as error:
                errors.append(error)
        raise ExceptionGroup("two failed", errors)
        """,
    )
    report = mldoctor.diagnose(log)
    assert [report.root.type, *(other.root.type for other in report.others)] == ["KeyError", "ValueError"]


def test_a_real_rich_traceback(tmp_path):
    log = printed_by_python(tmp_path, "import rich.traceback\nrich.traceback.install(width=200)\n{}['width']\n")
    root = mldoctor.diagnose(log).root
    assert (root.type, root.message, root.frame.line, root.frame.code) == ("KeyError", "'width'", 3, "{}['width']")


def test_a_real_process_pool(tmp_path):
    log = printed_by_python(
        tmp_path, "import multiprocessing\ndef f(x):\n    1 / x\nmultiprocessing.Pool(1).map(f, [0])"
    )
    root = mldoctor.diagnose(log).root
    assert (root.type, root.frame.function) == ("ZeroDivisionError", "f")


def test_a_traceback_that_ends_early_is_still_a_failure():
    root = mldoctor.diagnose('Traceback (most recent call last):\n  File "fit.py", line 3, in <module>\n').root
    assert "ends before" in root.message
    assert root.frame.line == 3


@pytest.mark.parametrize(
    ("code", "signal"), [(-9, "SIGKILL"), (139, "SIGSEGV"), (3221225477, "SIGSEGV"), (2, "ExitCode")]
)
def test_the_table_alone_gives_rank_host_and_signal(code, signal):
    report = mldoctor.diagnose("\n".join(table(blamed=(9, code), others=[(8, -15), (10, -15)])))
    assert (report.root.type, report.root.rank, report.root.host) == (signal, 9, "gpu-1")
    assert [consequence.count for consequence in report.consequences] == [2]
