"""What can be said of an error that no rule knows. As rules on its text, these would sway the choice of the root."""

from __future__ import annotations

import re

from ipy_mldoctor.analysis.guesses import lacks
from ipy_mldoctor.analysis.guesses.libraries import FAST_MOVING, provider_of
from ipy_mldoctor.analysis.guesses.stumbles import stumble_in
from ipy_mldoctor.analysis.guesses.unimported import missing_import
from ipy_mldoctor.model.event import Event
from ipy_mldoctor.model.finding import Finding
from ipy_mldoctor.model.findings.messages import MissingModule, PathMissing

# Transformers and Diffusers import lazily, and quote the error under a line of their own.
_NO_MODULE = re.compile(r"(?:Failed to import .+ the following error.*\s+)?No module named '(\w+)'(?!;)")

# A project's own word for it, in an ImportError.
_SAID_MISSING = re.compile(r"No (?P<no>\w+)|(?P<subject>\w+) (?:is |was )?not (?:installed|available|found)")
_QUOTED_PATH = re.compile(r": '([^'\n]+)'$")
_NOT_THE_USERS_PATH = re.compile(r"-packages|\.cache")


def guess_at(event: Event) -> Finding | None:
    frames = [frame for frame in event.frames if frame.function != "__getattr__" and "importlib" not in frame.file]
    if missing := _missing_module(event):
        return MissingModule(missing, frames[-1].package if frames else None)
    lack = lacks.lack_in(event)
    if lack is None:
        return missing_import(event) or stumble_in(event, frames) or _missing_path(event)
    provider = provider_of(lack)
    at_odds = lacks.between_packages(lack, provider)
    return at_odds or stumble_in(event, frames) or lacks.of_another_release(lack, provider)


def _missing_module(event: Event) -> str | None:
    if missing := _NO_MODULE.match(event.message):
        return missing[1]
    said = _SAID_MISSING.match(event.message) if event.class_name == "ImportError" else None
    name = (said["no"] or said["subject"]).lower() if said else None
    return name if name in FAST_MOVING else None


def _missing_path(event: Event) -> PathMissing | None:
    """Without a line of the user's on the stack, it may as well be a library's file or a program."""
    if event.class_name != "FileNotFoundError" or _NOT_THE_USERS_PATH.search(event.message):
        return None
    quoted = _QUOTED_PATH.search(event.message)
    return PathMissing(quoted[1] if quoted else None) if any(frame.is_users for frame in event.frames) else None
