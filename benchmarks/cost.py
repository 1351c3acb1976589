"""What the extension costs a kernel, measured in real kernels with and without it.

    scripts/loopback python -m benchmarks.cost [--quick]

Exits 1 if a figure is over its limit. Run it on an idle machine.
"""

from __future__ import annotations

import argparse
import compileall
import json
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import ipy_mldoctor
from tests.support.kernel import RAY_INIT, Kernel

# Runs before any of our callbacks and after all of them, so the front end's own delays stay out.
STOPWATCH = """
import time
shell, spans, tails, busy = get_ipython(), [], [], []
def started(*_):
    global start, start_busy
    start, start_busy = time.perf_counter(), time.thread_time()
def ran(*_):
    global end
    end = time.perf_counter()
def finished(*_):
    now = time.perf_counter()
    spans.append(now - start), tails.append(now - end), busy.append(time.thread_time() - start_busy)
def finish_last():
    shell.events.callbacks["post_run_cell"].sort(key=lambda callback: callback is finished)
started()
shell.events.callbacks["pre_run_cell"].insert(0, started)
shell.events.callbacks["post_run_cell"].insert(0, ran)
shell.events.callbacks["post_run_cell"].append(finished)
"""
LOAD = "import time; began = time.perf_counter()\n%load_ext mldoctor\nprint(time.perf_counter() - began)"
# IPython's own history of inputs and outputs grows without bound, and would hide anything of ours.
RESIDENT = """
import gc, os
getattr(shell.history_manager, "outputs", {}).clear(); spans.clear(); tails.clear(); busy.clear(); gc.collect()
print(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6)
"""
ORDINARY_CELL = """\
rows = [{"text": f"row {n}", "label": n % 2} for n in range(4)]
def collate(batch, pad_token="[PAD]"):
    # pads to the longest
    width = max(len(row["text"]) for row in batch)
    return [row["text"].ljust(width) for row in batch]
settings = dict(lr=3e-4, epochs=10, batch_size=32, out="runs/first")
batch = collate(rows)
"""
KNOWN_FAILURE = "raise RuntimeError('CUDA out of memory. Tried to allocate 2.00 GiB')"
LARGE_JOB = """
import sys
for rank in range(4096):
    print(f"[rank{rank}]: Traceback (most recent call last):", file=sys.stderr)
    for depth in range(8):
        print(f'[rank{rank}]:   File "model.py", line {depth + 1}, in layer', file=sys.stderr)
    print(f"[rank{rank}]: Error{chr(65 + rank % 26)}Error: {'long ' * 20}", file=sys.stderr)
raise RuntimeError("CUDA out of memory. " + "<detail> " * 20_000)
"""


class Figure(NamedTuple):
    name: str
    value: float
    limit: float | None
    unit: str


@contextmanager
def kernel_with(*cells: str) -> Iterator[Kernel]:
    with tempfile.TemporaryDirectory() as folder, Kernel(Path(folder)) as kernel:
        for code in cells:
            kernel.run(code).check()
        yield kernel


@contextmanager
def both_kernels() -> Iterator[tuple[Kernel, Kernel]]:
    with kernel_with(STOPWATCH) as bare, kernel_with("%load_ext mldoctor", STOPWATCH) as loaded:
        yield bare, loaded


def value(kernel: Kernel, expression: str) -> float:
    return float(kernel.run(f"print({expression})").check().text)


def run_and_forget(kernel: Kernel, code: str) -> None:
    kernel.run(code, timeout=600).check()
    kernel.cells.clear()


def error_of(values: list[float]) -> float:
    """Two standard errors of their median."""
    return 2 * statistics.stdev(statistics.median(random.choices(values, k=len(values))) for _ in range(1000))


def loading(rounds: int) -> Iterator[Figure]:
    loads, firsts, laters, ordinaries = [], [], [], []
    for _ in range(rounds):
        with kernel_with() as kernel:
            loads.append(float(kernel.run(LOAD).check().text))
            kernel.run(STOPWATCH)
            for times in (firsts, laters, laters, laters):
                assert kernel.run(KNOWN_FAILURE).card
                times.append(value(kernel, "tails[-1]"))
            kernel.run("1/0")
            ordinaries.append(value(kernel, "tails[-1]"))
    yield Figure("%load_ext", statistics.median(loads) * 1e3, 30, "ms")
    yield Figure("first card", statistics.median(firsts) * 1e3, 500, "ms")
    yield Figure("later cards", statistics.median(laters) * 1e3, 100, "ms")
    yield Figure("a later ordinary error", statistics.median(ordinaries) * 1e3, None, "ms")


def extra_for_a_cell(kernel: Kernel, name: str, code: str, turns: int, pause: float = 0) -> Iterator[Figure]:
    """Two kernels differ by more than we add, so one loads and unloads in turns.

    The wait for the reply is noisy. The CPU time of the cell's thread is not, but it counts handing the GIL to
    ipykernel's output thread, which without us happens just after the cell.
    """

    def wait() -> float:
        time.sleep(pause)
        began = time.perf_counter()
        run_and_forget(kernel, code)
        return time.perf_counter() - began

    def typical(magic: str) -> tuple[float, float]:
        run_and_forget(kernel, f"%{magic}_ext mldoctor\nfinish_last()")
        waits = [wait() for _ in range(7)][2:]  # the first ones still feel the magic
        return statistics.median(waits), value(kernel, "sorted(busy[-5:])[2]")

    pairs = [(typical("load"), typical("unload")) for _ in range(turns)]
    for index, what in enumerate(("wait", "CPU time")):
        extras = [(loaded[index] - bare[index]) * 1e3 for loaded, bare in pairs]
        yield Figure(f"{name}, extra {what}", statistics.median(extras), 0.2, f"ms ± {error_of(extras):.2f} ")


def healthy_cells(turns: int) -> Iterator[Figure]:
    with kernel_with(STOPWATCH) as kernel:
        yield from extra_for_a_cell(kernel, "`x = 1`", "x = 1", turns)
        yield from extra_for_a_cell(kernel, "a cell of seven lines", ORDINARY_CELL, turns)
        yield from extra_for_a_cell(kernel, "`x = 1` after a pause", "x = 1", turns // 5, pause=0.1)
        kernel.run(RAY_INIT).check()
        yield from extra_for_a_cell(kernel, "`x = 1` beside Ray", "x = 1", turns)
        kernel.run("ray.shutdown()")


def printing(rounds: int) -> Iterator[Figure]:
    times: dict[str, list[float]] = {"load": [], "unload": []}
    with kernel_with(STOPWATCH) as kernel:
        for _ in range(rounds):
            for magic, its_times in times.items():
                run_and_forget(kernel, f"%{magic}_ext mldoctor\nfinish_last()")
                run_and_forget(kernel, "for line in range(1_000_000): print(line)")
                its_times.append(value(kernel, "spans[-1]"))
                kernel.run(RESIDENT)
    ratios = [loaded / bare for loaded, bare in zip(*times.values(), strict=True)]
    yield Figure("printing a million lines", statistics.median(ratios), 1.03, f"times ± {error_of(ratios):.2f} ")


def memory(cells: int, megabytes: int) -> Iterator[Figure]:
    """Growth beyond that of a kernel without us, after a tenth of the work has warmed both up."""
    chunk = "for _ in range(10): print('x' * 999_999, flush=True)"
    # Large blocks of output leave the allocator up to 10 MB either way.
    for name, code, count, limit in [
        (f"{cells:,} cells", "x = 1", cells, 5),
        (f"{megabytes} MB of output", chunk, megabytes // 10, 25),
    ]:
        growth = []
        with both_kernels() as kernels:
            for kernel in kernels:
                resident = []
                for repeats in (count // 10, count):
                    for _ in range(repeats):
                        run_and_forget(kernel, code)
                        if code is chunk:
                            kernel.run(RESIDENT)
                    resident.append(float(kernel.run(RESIDENT).text))
                growth.append(resident[1] - resident[0])
        yield Figure(f"memory over {name}, extra", growth[1] - growth[0], limit, "MB")


def card_size() -> Iterator[Figure]:
    with kernel_with("%load_ext mldoctor") as kernel:
        (kernel.folder / "job.py").write_text(LARGE_JOB)
        cell = kernel.run("!python job.py")
        assert cell.card
        size = sum(len(json.dumps(output["data"])) for output in cell.outputs if "data" in output)
    yield Figure("the card of 4,096 failed ranks", size / 1e3, 100, "kB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer rounds, and a tenth of the memory test")
    rounds, scale = (3, 1) if parser.parse_args().quick else (7, 10)
    compileall.compile_dir(Path(ipy_mldoctor.__file__).parent, quiet=1)  # as installing does
    within_limits = True
    for figures in (
        loading(rounds),
        healthy_cells(70 * rounds),
        printing(rounds),
        memory(1000 * scale, 100 * scale),
        card_size(),
    ):
        for figure in figures:
            over = figure.limit is not None and figure.value > figure.limit
            within_limits &= not over
            limit = "" if figure.limit is None else f"limit {figure.limit}{', OVER' if over else ''}"
            print(f"{figure.name:<42}{figure.value:>9.3f} {figure.unit:<6}{limit}", flush=True)
    return 0 if within_limits else 1


if __name__ == "__main__":
    raise SystemExit(main())
