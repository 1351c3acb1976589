"""A name, an attribute or an argument that is missing, and that the index of releases could not date."""

from __future__ import annotations

import re
import sys
from dataclasses import replace

from ipy_mldoctor.analysis.guesses.libraries import FAST_MOVING, MODULE_KINDS, SEVERAL_WORDS
from ipy_mldoctor.analysis.versions.complaints import Complaint, complaint_in
from ipy_mldoctor.model.event import Event, Frame
from ipy_mldoctor.model.finding import Finding
from ipy_mldoctor.model.findings.messages import BuiltOnLibrary, CallDoesNotFit, PackageLacksName, PackagesAtOdds

_MOST_CHARACTERS = 500
_CALL_KINDS = ("keyword", "positional")
_WRONG_CALL = re.compile(
    r"(?P<owner>[\w.]+)\(\) (?:missing \d+ required [\w-]+ arguments?:|got multiple values for (?:keyword )?argument)"
    r" '(?P<name>\w+)'"
)
_IMPORT_WITHOUT_MODULE = re.compile(r"cannot import name '(?P<name>\w+)'$")
IMPORT = re.compile(r"import |from \S+ import ")


def lack_in(event: Event) -> Complaint | None:
    if complaint := complaint_in(event):
        return complaint
    message = event.message[:_MOST_CHARACTERS]
    if call := _WRONG_CALL.search(message):
        return Complaint("keyword", call["owner"], call["name"], event)
    if lacking := _IMPORT_WITHOUT_MODULE.match(message):
        complaint = Complaint("import", "", lacking["name"], event)
        statement = re.match(r"from (\w[\w.]*) import", complaint.code)
        return replace(complaint, owner=statement[1]) if statement else None
    return None


def between_packages(complaint: Complaint, provider: str | None) -> Finding | None:
    """One installed package asked another for it."""
    caller = complaint.caller
    if not (caller and provider and caller != provider and _is_callers_own_wish(complaint)):
        return None
    return PackagesAtOdds(caller, provider, _subject(complaint), provider in sys.stdlib_module_names)


def of_another_release(complaint: Complaint, provider: str | None) -> Finding | None:
    """The text shows no second package, so the code that asked is the user's, a project's or unknown."""
    if provider and complaint.kind in MODULE_KINDS:
        return _missing_from_module(complaint, provider)
    message = complaint.event.message[:_MOST_CHARACTERS]
    keyword = complaint.name if "unexpected keyword" in message else None
    if provider in FAST_MOVING:
        omitted = complaint.name if "() missing " in message and complaint.name != "self" else None
        is_users_call = bool(complaint.frame) and complaint.is_users
        return BuiltOnLibrary(complaint.owner, provider, keyword, omitted, is_users_call)
    is_foreign = complaint.caller or not complaint.frame or SEVERAL_WORDS.match(complaint.owner)
    is_about_a_release = keyword or (complaint.kind in _CALL_KINDS and complaint.caller)
    calls_the_user = complaint.caller == "torch"  # their forward(), dataset or hook
    if is_foreign and is_about_a_release and not calls_the_user:
        is_handed_on = keyword and "**" in complaint.code and keyword not in complaint.code
        return CallDoesNotFit(_subject(complaint), keyword, None if is_handed_on else complaint.caller)
    return None


def _missing_from_module(complaint: Complaint, provider: str) -> Finding | None:
    file = _file_of_module(complaint)
    is_library = provider in FAST_MOVING or bool(file and file.package)
    if not _is_spelled_out(complaint) or provider in sys.stdlib_module_names or (file and not is_library):
        return None
    return PackageLacksName(provider, _subject(complaint), is_library)


def _subject(complaint: Complaint) -> str:
    is_call = complaint.kind in _CALL_KINDS
    callee = complaint.owner.removesuffix(".__init__").removesuffix(".__new__")
    return f"{callee}()" if is_call else f"{complaint.owner}.{complaint.name}"


def _is_callers_own_wish(complaint: Complaint) -> bool:
    """It is not if a file of the user's hides the package."""
    file = _file_of_module(complaint)
    return not (file and file.is_users) and _is_spelled_out(complaint)


def _is_spelled_out(complaint: Complaint) -> bool:
    """Whether the name stands in the code, and did not come from a pickle or a config."""
    code = complaint.code
    return complaint.kind in _CALL_KINDS or not code or complaint.name in code or bool(IMPORT.match(code))


def _file_of_module(complaint: Complaint) -> Frame | None:
    file = re.search(r"\((.+\.(?:py|so|pyd))\)", complaint.event.message[:_MOST_CHARACTERS])
    return Frame(file[1]) if file else None
