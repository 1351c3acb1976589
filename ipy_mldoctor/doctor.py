"""The pipeline: named texts in, a report out."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ipy_mldoctor.model.event import Event, Frame
from ipy_mldoctor.model.probe import Answer, Question
from ipy_mldoctor.model.redact import redacted
from ipy_mldoctor.model.report import Diagnosis, Failure, Report
from ipy_mldoctor.model.source import Setting, Source, Writer
from ipy_mldoctor.parse import Parser
from ipy_mldoctor.root import summary
from ipy_mldoctor.root.verdict import Suspect, judge
from ipy_mldoctor.rules import advice
from ipy_mldoctor.rules.index import Catalogue
from ipy_mldoctor.rules.index import load as load_catalogue
from ipy_mldoctor.rules.matching import Matcher

__all__ = ["Catalogue", "diagnose", "examine", "explain", "load_catalogue"]

Ask = Callable[[Sequence[Question], Writer], Mapping[Question, Answer]]


def examine(
    sources: Iterable[Source],
    setting: Setting = Setting(),  # noqa: B008 (it is frozen)
    *,
    catalogue: Catalogue | None = None,
    follow: Callable[[Sequence[Event]], Iterable[Source]] | None = None,
    ask: Ask | None = None,
    locate: Callable[[Frame], Frame] | None = None,
    deadline: float | None = None,
) -> Report:
    """`follow` fetches the evidence that the events point to, `ask` runs probes, and `locate` finds a frame's cell.

    `deadline` gives the probes more seconds than usual.
    """
    catalogue, locate = catalogue or load_catalogue(), locate or (lambda frame: frame)
    ask = ask or (_Prober(deadline) if setting.local else lambda *_: {})
    parser = Parser(catalogue.line_anchors)
    for source in sources:
        parser.read(source)
    if follow:
        for source in follow([member for event in parser.events() for member in (event, *event.outer)]):
            parser.read(source)
    events = parser.events()
    facts = parser.facts(events) | setting.values()
    matcher = Matcher(catalogue, events, facts, cache(_installed_version) if setting.local else lambda _: None)
    verdict = judge(events, matcher.label)

    def failure(suspect: Suspect, support: Sequence[Suspect] = ()) -> Failure:
        matches = matcher.explanations(suspect.event)
        questions = [question for match in matches for question in advice.questions(match).values()]
        answers = ask(questions, suspect.event.writer) if questions else {}
        diagnoses = advice.diagnoses(matches, answers, summary.evidence_of(suspect, support))
        return Failure(summary.root_of(suspect, support, events, locate), diagnoses)

    report = Report(notes=(*summary.notes_on(verdict, events, facts), *parser.notes()))
    if root := verdict.root:
        main = failure(root, verdict.support)
        report = replace(
            report,
            root=main.root,
            diagnoses=main.diagnoses,
            others=tuple(map(failure, verdict.others)),
            consequences=summary.consequences_of(verdict),
            links=() if main.diagnoses else summary.search_links(root.event),
            buried=root.is_buried,
        )
    return redacted(report)


def diagnose(failure: BaseException | str | os.PathLike[str]) -> Report:
    if isinstance(failure, BaseException):
        from ipy_mldoctor.evidence.exceptions import read_exception

        return examine(read_exception(failure), Setting(local=True))
    if isinstance(failure, str):
        return examine([Source.of_text("text", failure)])
    if isinstance(failure, os.PathLike):
        from ipy_mldoctor.evidence.files import read_path

        return examine(read_path(Path(failure)))
    raise TypeError(f"diagnose() takes an exception, a str or a pathlib.Path, not {type(failure).__name__}")


def explain(rule_id: str, catalogue: Catalogue) -> Diagnosis:
    """Raises `KeyError` if there is no such rule."""
    if rule := catalogue.get(rule_id):
        return advice.describe(rule)
    raise KeyError(rule_id)


class _Prober:
    """All the failures of a report share one deadline, and the root is asked about first."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._end: float | None = None

    def __call__(self, questions: Sequence[Question], writer: Writer) -> Mapping[Question, Answer]:
        from ipy_mldoctor import probes

        now = time.monotonic()
        self._end = self._end or now + (self._seconds or probes.DEADLINE)
        return probes.ask(questions, writer, max(self._end - now, 0.01))


def _installed_version(distribution: str) -> str | None:
    from ipy_mldoctor import probes

    return probes.installed_version(distribution)
