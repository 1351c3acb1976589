"""The outputs of a saved notebook, one text for each cell."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ipy_mldoctor.model.report import MIME_TYPE
from ipy_mldoctor.model.source import Source, UnreadableError

MOST_NOTEBOOK_BYTES = 512 << 20


def read_notebook(path: Path) -> list[Source]:
    size = path.stat().st_size
    if not size:
        raise UnreadableError(f"{path} is empty.")
    if size > MOST_NOTEBOOK_BYTES:
        raise UnreadableError(
            f"{path} is over {MOST_NOTEBOOK_BYTES >> 20} MiB: save the failed cell's output as a log."
        )
    try:
        cells = json.loads(path.read_bytes())["cells"]
        texts = ["".join(map(_text_of, cell.get("outputs", ()))) for cell in cells]
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"{path} is a broken notebook: its JSON does not parse ({error}).") from None
    except (LookupError, TypeError, AttributeError):
        raise UnreadableError(f"{path} is a broken notebook: it has no cells of notebook format 4.") from None
    sources = [
        Source.of_text(f"{path}, cell {place}{_prompt(cell)}", text)
        for place, (cell, text) in enumerate(zip(cells, texts, strict=True), 1)
        if text
    ]
    return sources or [Source.of_note(f"{path} was saved without outputs.")]


def _prompt(cell: dict[str, Any]) -> str:
    count = cell.get("execution_count")
    return f" (In[{count}])" if isinstance(count, int) else ""


def _text_of(output: dict[str, Any]) -> str:
    if output["output_type"] == "stream":
        return "".join(output["text"])
    if output["output_type"] == "error":
        return "\n" + "\n".join(output["traceback"] or [f"{output['ename']}: {output['evalue']}"]) + "\n"
    data = output.get("data", {})
    # Rich displays its tracebacks. Our own cards would only repeat the error.
    text = "".join(data.get("text/plain", "")) if MIME_TYPE not in data else ""
    return text + "\n" if "Traceback" in text or "Error" in text else ""
