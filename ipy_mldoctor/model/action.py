"""The few reversible changes that Apply can make. A snippet's text is never run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

# When a variable is read: at each use, once as its library starts, or before Python starts.
Read = Literal["use", "start", "launch"]


@dataclass(frozen=True)
class SetVariables:
    variables: tuple[tuple[str, str], ...]
    # The separator of a variable that holds a list, whose present items are kept. "" replaces the value.
    merge: str = ""
    read: Read = "start"


@dataclass(frozen=True)
class RaiseLimit:
    """Raises a soft limit of this process to its hard limit."""

    limit: Literal["open_files", "processes"]

    @property
    def constant(self) -> str:
        """Its name in the `resource` module."""
        return "RLIMIT_NOFILE" if self.limit == "open_files" else "RLIMIT_NPROC"


Action = SetVariables | RaiseLimit
