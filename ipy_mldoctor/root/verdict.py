"""Which events are roots: causes before consequences, whatever printed first. Pure, and it names no failure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ipy_mldoctor.model.event import NO_LINE, Event, Label, Role

LabelOf = Callable[[Event], Label | None]

MOST_OTHERS = 4
# Native code buffers its output, so a clue may come this many lines after the exception that it led to.
_LATE_FLUSH = 15
# How many lines a plain statement may stand from the wrapper that it explains, and from an abort.
_NEAR_WRAPPER = 60
_NEAR_ABORT = 4
# A process that printed this many lines after an error's text had caught that error.
_LONG_BEFORE = 200

# A doubtful cause comes after the symptoms: they surely happened to the job, and it may not have.
_STRENGTH = {"cause": 0, "clue": 1, "symptom": 2, "doubtful": 3, "death": 4, "consequence": 5, "wrapper": 6}
_UNKNOWN_ROLES: dict[str, Role] = {"exception": "cause", "crash": "symptom", "exit": "death"}
# Python code catches these to choose a path, so an error raised meanwhile is seldom their fault.
_LOOKUPS = {"KeyError", "AttributeError", "StopIteration", "IndexError", "ImportError", "ModuleNotFoundError", "Empty"}


@dataclass(frozen=True)
class Suspect:
    """The telling member of a chain of exceptions, or any other event."""

    event: Event
    label: Label | None
    role: Role
    # It had to be dug out of a wrapper.
    wrapped: bool = False

    @property
    def is_buried(self) -> bool:
        """Whether it takes more than the last traceback's last line to find."""
        writer = self.event.writer
        return self.wrapped or self.event.finality != "final" or writer.rank is not None or bool(writer.pid)

    @property
    def is_only_said(self) -> bool:
        """It is a line in plain words, which no rule knows and nothing hides."""
        return self.event.kind == "line" and not self.label and not self.wrapped

    @property
    def is_barely_known(self) -> bool:
        """Its rule knows only a wrapper, or the kind of exception."""
        is_last_resort = self.label is not None and self.label.precedence.is_last_resort
        return self.role == "wrapper" or (is_last_resort and self.event.kind == "exception")

    @property
    def is_only_aftermath(self) -> bool:
        """It tells that a process failed, and neither why nor where."""
        is_bare_end = self.event.kind in ("exit", "crash") and not self.event.frames
        return self.role in ("consequence", "wrapper") or (is_bare_end and self.event.type != "SIGKILL")

    @property
    def strength(self) -> int:
        is_blank = not self.event.message and not self.event.frames
        doubtful = (self.event.finality == "doubtful" or is_blank) and self.role in ("cause", "clue")
        return _STRENGTH["doubtful" if doubtful else self.role]


@dataclass(frozen=True)
class Verdict:
    root: Suspect | None = None
    # The root again in other words, and the weaker events that it explains.
    support: tuple[Suspect, ...] = ()
    others: tuple[Suspect, ...] = ()
    consequences: tuple[Suspect, ...] = ()
    survived: tuple[Suspect, ...] = ()
    has_more: bool = False  # there are further causes beyond `others`
    earlier_runs: tuple[Suspect, ...] = ()  # what failed in the runs before the last


def judge(events: Sequence[Event], label_of: LabelOf) -> Verdict:
    """`events` are in the order of printing; `label_of` gives the leading rule's view of one."""
    if earlier := [event for event in events if event.is_of_earlier_run]:
        last = _judge_run([event for event in events if not event.is_of_earlier_run], label_of)
        before = _judge_run(earlier, label_of)
        if last.root and last.root.role != "consequence" and before.root:
            return replace(last, earlier_runs=(before.root, *before.others))
    return _judge_run(events, label_of)


def _judge_run(events: Sequence[Event], label_of: LabelOf) -> Verdict:
    found = (_suspect(event, label_of) for event in events)
    everyone = [suspect for suspect in found if suspect]
    survived = tuple(s for s in everyone if s.event.finality == "survived" and s.event.kind == "exception")
    suspects = _without_idle_clues([s for s in map(_weigh, everyone) if s])
    suspects = [_account_for_exit(_doubt_if_outlived(suspect, suspects), suspects) for suspect in suspects]
    best = _best(suspects) if suspects else None
    statements = [event for event in events if event.statement and _says_more(event, best) and not label_of(event)]
    statements.sort(key=lambda event: not event.type)  # one that quotes an exception says most
    root = next((Suspect(event, None, "cause", wrapped=best is not None) for event in statements), best)
    if not root:
        return Verdict(survived=survived)
    support: list[Suspect] = []
    others: list[Suspect] = []
    consequences: list[Suspect] = []
    for suspect in suspects:
        if suspect is root or suspect.role == "wrapper":
            continue
        if _same_failure(suspect, root):
            support.append(suspect)
        elif suspect.role == "consequence":
            consequences.append(suspect)
        elif suspect.role != "cause" or root.role != "cause" or (root.event.needs_a_rule and not suspect.label):
            support.append(suspect)
        elif suspect.strength == _STRENGTH["cause"] and not any(
            _same_failure(suspect, other) for other in others[:MOST_OTHERS]
        ):
            others.append(suspect)
    if _is_ordinary(root):
        return Verdict(root)
    return Verdict(
        root, tuple(support), tuple(others[:MOST_OTHERS]), tuple(consequences), survived, len(others) > MOST_OTHERS
    )


def context_belongs(alone: Verdict, in_context: Verdict) -> bool:
    """Context may explain a wrapper or a symptom, or add to a cause. It may not replace a cause, or bring another."""
    own, root = alone.root, in_context.root
    if own is None or (own.label and own.role != "cause"):
        return True
    if root is None or len(in_context.others) != len(alone.others):
        return False
    return root.label is not None and root.event.error == own.event.error


def _suspect(innermost: Event, label_of: LabelOf) -> Suspect | None:
    # What is known of the chain as a whole holds for each member.
    shared = replace(innermost, outer=())
    members = [innermost] + [
        replace(
            member,
            nearby=shared.nearby,
            count=shared.count,
            ranks=shared.ranks,
            finality=shared.finality,
            is_context=shared.is_context,
            writer=member.writer.completed_by(shared.writer) if member.relation != "wraps" else member.writer,
            outer=innermost.outer[place:],
        )
        for place, member in enumerate(innermost.outer, 1)
    ]
    labelled = [(member, label_of(member)) for member in members]
    telling = [(member, label) for member, label in labelled if not label or label.role not in ("wrapper", "noise")]
    outermost_label = labelled[-1][1]
    if outermost_label and outermost_label.role == "noise":
        return None
    event, label = _most_telling(telling) if telling else labelled[-1]
    if event.needs_a_rule and not label:
        return None
    wrapped = any(member.relation == "wraps" or (its and its.role == "wrapper") for member, its in labelled[1:])
    return Suspect(event, label, _role(event, label), wrapped)


def _role(event: Event, label: Label | None) -> Role:
    if event.terminated:
        return "consequence"
    if label:
        return label.role
    return _UNKNOWN_ROLES[event.kind]


def _most_telling(members: list[tuple[Event, Label | None]]) -> tuple[Event, Label | None]:
    """The innermost, unless an outer one is better known or was raised to replace it."""
    chosen, chosen_label = members[0]
    for event, label in members[1:]:
        if event.relation == "wraps":
            continue
        if chosen_label:
            better = (
                label is not None
                and label.role == "cause"
                and (chosen_label.role != "cause" or label.precedence.outranks(chosen_label.precedence))
            )
        elif label:
            better = label.role == "cause" or (label.role == "symptom" and chosen.class_name in _LOOKUPS)
        else:
            code = event.frames[-1].code if event.frames else None
            replaces = (code or "").startswith("raise ") or chosen.class_name in _LOOKUPS
            quotes = bool(chosen.message) and chosen.message in event.message and chosen.class_name not in _LOOKUPS
            better = event.relation == "handling" and replaces and not quotes
        if better:
            chosen, chosen_label = event, label
    return chosen, chosen_label


def _weigh(suspect: Suspect) -> Suspect | None:
    """Drops what the job outlived, and lets a warning be no more than a clue."""
    event, label = suspect.event, suspect.label
    is_weak = suspect.strength > _STRENGTH["symptom"]
    if event.finality == "survived" or (event.after_finish and event.kind == "line" and is_weak):
        return None
    if event.finality != "incidental" or (label and label.counts_as_warning):
        return suspect
    if label and label.role in ("cause", "clue"):
        return replace(suspect, role="clue")
    return None


def _without_idle_clues(suspects: list[Suspect]) -> list[Suspect]:
    """A clue counts only if something then failed."""
    failures = [suspect.event for suspect in suspects if suspect.role != "clue"]

    def explains(clue: Event) -> bool:
        if clue.kind == "exception" and clue.finality != "incidental":
            return True
        return any(failure.source != clue.source or failure.line > clue.line - _LATE_FLUSH for failure in failures)

    return [suspect for suspect in suspects if suspect.role != "clue" or explains(suspect.event)]


def _doubt_if_outlived(suspect: Suspect, suspects: list[Suspect]) -> Suspect:
    """An error that was only logged or printed yields to a different failure that surely ended a process."""
    event = suspect.event
    if suspect.role != "cause" or event.finality != "plain":
        return suspect
    if event.kind == "line" and any(_dies_much_later(other, event) for other in suspects):
        return replace(suspect, event=replace(event, finality="doubtful"))
    if event.kind != "exception" or event.in_ray_worker:
        return suspect
    for other in suspects:
        fatal = other.role == "cause" and other.event.finality in ("final", "uncaught")
        went_on = other.event.writer == event.writer and other.event.line > event.line
        is_remark = not suspect.label and not event.frames and event.writer.rank is None
        outweighs = (fatal and (not suspect.label or went_on)) or (is_remark and other.role == "symptom")
        if outweighs and not _same_failure(suspect, other):
            return replace(suspect, event=replace(event, finality="doubtful"))
    return suspect


def _dies_much_later(fatal: Suspect, printed: Event) -> bool:
    """As after `except Exception as error: print(error)`."""
    event = fatal.event
    is_fatal = fatal.role == "cause" and event.finality == "uncaught"
    is_same_process = event.source == printed.source and event.writer == printed.writer
    return is_fatal and is_same_process and event.line - 2 * len(event.frames) - printed.line > _LONG_BEFORE


def _account_for_exit(suspect: Suspect, suspects: list[Suspect]) -> Suspect:
    """A plain exit code only wraps the exception that its process printed, even a mere consequence."""
    event = suspect.event
    if event.kind == "exception" and not suspect.label:  # or it is itself only the word that a process was killed
        exits = (other.event for other in suspects if other.event.kind == "exit")
        is_exit = any(ended.text == event.text for ended in exits)
        return replace(suspect, role="wrapper") if is_exit else suspect
    if event.kind != "exit" or event.type != "ExitCode":
        return suspect
    raised = [other.event for other in suspects if other.event.kind == "exception" and other.role != "wrapper"]
    ranks_that_raised = {rank for error in raised for rank in error.ranks}
    explained = any(not error.ranks for error in raised) or event.ranks <= ranks_that_raised
    return replace(suspect, role="wrapper") if raised and explained else suspect


def _best(suspects: list[Suspect]) -> Suspect:
    if ordinary := next(filter(_is_ordinary, suspects), None):
        return ordinary
    first = min(suspects, key=lambda suspect: suspect.strength)
    # Of several accounts of one failure, take the one with the best rule, then with a stack.
    accounts = [suspect for suspect in suspects if suspect.strength == first.strength and _same_failure(suspect, first)]
    if first.role == "death":  # the stack of whoever was told of a death says nothing; a rank's own does
        return min(accounts, key=lambda s: s.event.writer.rank is None or not s.event.frames)
    return min(
        accounts, key=lambda s: (s.label is None, s.event.kind in ("line", "finding", "exit"), not s.event.frames)
    )


def _says_more(statement: Event, best: Suspect | None) -> bool:
    """Whether a line that states a failure in plain words is a better root than the best of the other events."""
    if statement.finality in ("survived", "incidental") or statement.after_finish:
        return False
    if best is None:
        return statement.statement != "remark" and statement.finality == "plain" and not statement.is_context
    event = best.event
    if statement.statement == "last record" or statement.text in event.message:
        return False
    # A live exception or an exit status has no line: it comes after all that was printed.
    if event.line == NO_LINE:
        return best.role == "wrapper" and statement.statement == "last word"
    distance = event.line - len(event.frames) * 3 - statement.line
    if statement.source != event.source or statement.line > event.line + _LATE_FLUSH:
        return False
    if best.role in ("wrapper", "consequence") or event.type == "ExitCode":
        return distance <= _NEAR_WRAPPER
    return event.type == "SIGABRT" and best.role == "death" and distance <= _NEAR_ABORT


def _is_ordinary(suspect: Suspect) -> bool:
    """The exception in hand is the user's own plain error, which nothing printed earlier can explain."""
    event = suspect.event
    return event.kind == "exception" and not suspect.label and not suspect.is_buried


def _same_failure(one: Suspect, other: Suspect) -> bool:
    if one.label and other.label and one.label.rule == other.label.rule:
        return True
    if one.event.type.startswith("SIG") and one.event.type == other.event.type:
        return one.event.terminated == other.event.terminated
    # A message may be cut short, garbled by another writer, or quoted by another error.
    short, long = sorted((one.event.message.partition("\n")[0], other.event.message.partition("\n")[0]), key=len)
    if one.event.class_name == other.event.class_name:
        return short in long
    return len(short) > 20 and short in long
