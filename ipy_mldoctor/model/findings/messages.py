"""What an error's own message shows."""

from __future__ import annotations

from dataclasses import dataclass

from ipy_mldoctor.model.finding import Finding


@dataclass(frozen=True)
class StatedCure(Finding):
    """The message says what to do."""

    name = "message.states_cure"

    cure: str


@dataclass(frozen=True)
class MissingModule(Finding):
    """An import found no top-level module of this name."""

    name = "message.module_missing"

    module: str
    importer: str | None = None  # the installed package that asked for it


@dataclass(frozen=True)
class InsideLibrary(Finding):
    """A library's own line failed, and not by a `raise`."""

    name = "message.inside_library"

    library: str
    # The line is in code that was downloaded with a model.
    in_checkpoint: bool = False
    # The library was being imported.
    at_import: bool = False
    # It runs from a copy of its source, which pip does not upgrade.
    in_checkout: bool = False


@dataclass(frozen=True)
class PackagesAtOdds(Finding):
    """One installed package uses a part of another in a way that the other's release does not allow."""

    name = "message.packages_at_odds"

    caller: str
    provider: str
    subject: str
    # The provider is a module of Python's own.
    is_python: bool = False


@dataclass(frozen=True)
class BuiltOnLibrary(Finding):
    """A class or method that is named like a library's lacks an attribute or an argument."""

    name = "message.built_on_library"

    owner: str
    library: str
    keyword: str | None = None  # the one that it refused
    omitted: str | None = None  # the one that it requires, and did not get
    is_users_call: bool = False


@dataclass(frozen=True)
class PackageLacksName(Finding):
    """A package was found, but not a module or a name in it."""

    name = "message.package_lacks_name"

    provider: str
    subject: str
    # Otherwise it may be the user's own.
    is_library: bool = False


@dataclass(frozen=True)
class CallDoesNotFit(Finding):
    """A call has other arguments than its callee takes, and the callee's package is not known."""

    name = "message.call_does_not_fit"

    callee: str
    keyword: str | None = None  # the one that it refused
    caller: str | None = None  # the installed package that made the call


@dataclass(frozen=True)
class NotImported(Finding):
    """The user's code lacks a name that a well-known import defines."""

    name = "message.not_imported"

    identifier: str
    statement: str
    provider: str | None = None  # none for the standard library


@dataclass(frozen=True)
class PathMissing(Finding):
    """A file or a folder that the user's code needs is not there."""

    name = "message.path_missing"

    path: str | None = None


ALL: tuple[type[Finding], ...] = (
    StatedCure,
    MissingModule,
    InsideLibrary,
    PackagesAtOdds,
    BuiltOnLibrary,
    PackageLacksName,
    CallDoesNotFit,
    NotImported,
    PathMissing,
)
