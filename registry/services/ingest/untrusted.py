"""Reading a push. A home's journal is trusted, and this one is anybody's, so all is checked.

Keys that are not named here pass, so that a journal can learn more without a change here.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from typing import IO, Any

import msgspec

from evaluation.calls.pieces import unpacked_size
from evaluation.cases.case import MAX_NAME_LENGTH, MAX_TASK_TYPE, Case, name_key
from evaluation.checks import check_list_faults
from evaluation.checks.result import is_check_result
from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import check_storable
from evaluation.common.specs import camel, fields_of, snake
from evaluation.common.text import clip
from evaluation.comparison.gate import DEFAULT_ALPHA, Verdict, check_gate
from evaluation.comparison.pairwise import MOST_CONTROLS
from evaluation.comparison.results import StoppingRule
from evaluation.comparison.sequential.course import LONGEST_STREAK
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.prompt import Prompt
from evaluation.experiments.settings import MAX_NAME, MAX_REPEATS, require_judge
from evaluation.reports.answers import read_line
from evaluation.reports.format import report_from_fields
from evaluation.reports.sample import PackedSample
from evaluation.scoring.pairs import WINNERS
from evaluation.scoring.result import ERROR, FAILED, PASSED
from registry.inbox import events
from registry.inbox.events import RUN_EVENTS, Event
from registry.inbox.pushes import CALLS_LIMIT_MB, LINE_LIMIT_MB
from registry.models import BatchStatus, EvaluationBatch
from registry.stored_secrets import scrubbed_header, scrubbed_origin

MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""Code that expects one shape of data raises these for another."""

_MAY_FOLLOW: dict[str | None, tuple[str, ...]] = {
    None: ("suite",),
    "suite": ("case",),
    "case": ("case", *RUN_EVENTS, "end"),
    **dict.fromkeys(RUN_EVENTS, (*RUN_EVENTS, "end")),
    "end": ("snapshot",),
    **dict.fromkeys(("snapshot", "snapshotCase"), ("snapshotCase",)),
}
_ENDINGS = [status for status in BatchStatus.values if status not in EvaluationBatch.OPEN]
# A user's value may be nested as deeply as JSON allows, this many levels inside its event.
_OUR_LEVELS = 5


@contextmanager
def refusing(place: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        cause = f"{error} is missing." if type(error) is KeyError else str(error)
        raise InvalidInput({place: [clip(cause, 500)]}) from None


def checked_events(body: IO[bytes]) -> Iterator[Event]:
    """Yields the events, and raises InvalidInput with the line's number at the first fault."""
    checker, number = _Checker(), 0
    while line := body.readline(LINE_LIMIT_MB * 2**20 + 1):
        number += 1
        fits = len(line) <= LINE_LIMIT_MB * 2**20
        if fits and line.isspace():
            continue
        with refusing(f"line {number}"):
            _require(fits, f"It is over {LINE_LIMIT_MB} MB.")
            checker.check(event := json.loads(line))
        yield event
    if checker.last not in ("end", "snapshotCase"):
        raise InvalidInput(
            {"body": ["It stops before the run's end. Send it with `evalreg push`."]}
        )


class _Checker:
    def __init__(self) -> None:
        self.last: str | None = None
        self._names: set[str] = set()
        self._running = 0
        self._events_left = 0
        """How many more answers, judgements and results the cases could have."""

    def check(self, event: Any) -> None:
        allowed = _MAY_FOLLOW[self.last]
        kind = event.get("event") if isinstance(event, dict) else None
        _require(kind in allowed, f"Expected an object whose event is {' or '.join(allowed)}.")
        _check_storable(event, _OUR_LEVELS)
        if kind in ("suite", *RUN_EVENTS, "end"):
            _require(_is(event["time"], int, float) and event["time"] >= 0, "time is no time.")
            event["time"] = min(event["time"], time.time())  # the sender's clock may be ahead
        if kind in RUN_EVENTS:
            _require(_is_below(event["case"], self._running), "case is no case's position.")
            _require(_is_below(event["repeat"], self._most_runs), "repeat is out of range.")
            _require(self._events_left, "There are more answers and results than its cases allow.")
            self._events_left -= 1
        getattr(self, f"_{snake(event['event'])}")(event)
        self.last = kind

    def _suite(self, event: Event) -> None:
        _require(
            _is(event["format"], int) and event["format"] >= 1, "format is no format's number."
        )
        _require(
            event["format"] <= events.FORMAT, "It is from a newer evalreg. Upgrade the server."
        )
        _require(_is_text(event["workflow"], MAX_NAME), "workflow is no workflow's name.")
        _require(_is_text(event["rubricVersion"], 16), "rubricVersion is no version.")
        _require(_is_text(event["rulesetVersion"], 20), "rulesetVersion is no version.")
        experiment, whole = _experiment(event["experiment"]), event.get("partialOf")
        self._judge, self._most_runs = experiment.judge, MAX_REPEATS
        # A pair is asked in both orders, and a run may bring the controls along.
        self._of_pairs = 2 if experiment.pairwise else 0
        self._events_left = self._of_pairs * MOST_CONTROLS
        if rule := StoppingRule.from_fields(experiment.stopping_rule):
            check_gate("significant", rule.alpha)
            sound = rule.max_calls is None or _is_below(rule.max_calls, 2**63)
            _require(sound and experiment.repeats == 1, "stoppingRule is malformed.")
            self._most_runs = LONGEST_STREAK
        _require(whole is None or _is_below(whole, 2**31), "partialOf is no number of cases.")
        _require(_is(checks := event.get("suiteChecks", []), list), "suiteChecks must be a list.")
        faults = check_list_faults(checks, may_name_code=True)
        _require(not faults, " ".join(faults))
        origin = event["origin"]
        _require(_is_text(origin["run"], 64), "origin.run is no id.")
        for key in ("commit", "branch"):
            _require(key not in origin or _is_text(origin[key], 300), f"origin.{key} is no name.")
        _require(_is(origin.get("committedAt", 0), int), "origin.committedAt is no time.")
        check_gate(origin.get("gate", "strict"), origin.get("alpha", DEFAULT_ALPHA))
        event["experiment"], event["origin"] = experiment.as_fields(), scrubbed_origin(origin)

    def _case(self, event: Event) -> None:
        # It would name a file on this server.
        _require("inputDigest" not in event, "A pushed case holds its input, not a digest.")
        case = Case.from_fields(event["case"], may_name_code=True)
        event["case"]["name"], task_type = case.name, event["taskType"]
        _require(task_type is None or _is_text(task_type, MAX_TASK_TYPE), "taskType is no name.")
        _require(_is(event["enabled"], bool, type(None)), "enabled must be true or false.")
        _require(name_key(case.name) not in self._names, f"'{case.name}' is there twice.")
        self._names.add(name_key(case.name))
        if event["enabled"] is not False:
            if case.needs_judge:
                require_judge(self._judge, [case.name])
            self._running += 1
            self._events_left += self._most_runs * (
                2 + self._of_pairs + len(case.custom_checks or ())
            )

    def _answer(self, event: Event) -> None:
        fields = {camel(name): value for name, value in event["answer"].items()}
        event["answer"] = read_line(fields | {"caseName": ""}).answer.as_dict()
        _require(_is(event["kept"], bool), "kept must be true or false.")
        if "calls" in event:
            _require_small(event["calls"], event["pieces"])
            events.answer_of(event)

    def _judgement(self, event: Event) -> None:
        said = events.judgement_of(event)
        texts = said.reason, said.error, said.model_version, said.vendor, said.model
        counts = [count for name, count in vars(said).items() if name.endswith("_tokens")]
        _require(_is_text(event["question"], 16), "question is no question's key.")
        _require(_is(said.holds, bool, type(None)), "holds must be true or false.")
        _require(said.holds is None or said.error is None, "A judgement has holds or an error.")
        _require(said.winner in (None, *WINNERS), "winner must be A, B or tie.")
        alone = said.holds is None and said.error is None
        _require(said.winner is None or alone, "A judgement with a winner has no holds or error.")
        _require(all(_is(text, str, type(None)) for text in texts), "A judge's words are text.")
        _require(all(n is None or _is_below(n, 2**63) for n in counts), "Tokens are out of range.")

    def _result(self, event: Event) -> None:
        _require(event["status"] in (PASSED, FAILED, ERROR), "status is no result's.")
        _check_score(event["score"])
        _require(_are_texts(event["reasons"]), "reasons must be a list of strings.")
        _require(_is(event["critical"], bool), "critical must be true or false.")
        _require(_is(event["output"], dict, type(None)), "output must be an object.")
        checks = event["checks"]
        _require(_is(checks, list) and all(map(is_check_result, checks)), "checks is malformed.")
        is_clean = all(check["passed"] for check in checks) and not event["critical"]
        _require(is_clean or event["status"] != PASSED, "A result that passed has no failed check.")

    def _end(self, event: Event) -> None:
        # An open batch would be work for this server.
        _require(event["status"] in _ENDINGS, f"status must be one of {', '.join(_ENDINGS)}.")
        _require(_are_texts(event["reasons"]), "reasons must be a list of strings.")
        if (said := event.get("verdict")) is not None:
            _require(said["verdict"] in (None, *Verdict), "verdict is no verdict's name.")
            texts = _is(said["headline"], str) and _are_texts(said["reasons"])
            _require(texts, "A verdict has a headline and a list of reasons.")
        _require(self._running, "Every case is disabled.")

    def _snapshot(self, event: Event) -> None:
        report = report_from_fields(event["header"], [])
        report.experiment.check()
        if sample := msgspec.convert(event["header"].get("application"), PackedSample | None):
            _require_small([*chain(*sample.calls.values())], sample.pieces)
            sample.unpacked()
        event["header"] = scrubbed_header(event["header"])
        _require(_are_texts(event["notes"]), "notes must be a list of strings.")
        self._names.clear()

    def _snapshot_case(self, event: Event) -> None:
        line, runs = event["line"], event["runs"]
        _require(_is_text(line["name"], MAX_NAME_LENGTH), "name is no case's.")
        _require(line["name"] not in self._names, f"'{line['name']}' is there twice.")
        self._names.add(line["name"])
        _require(line["status"] in (PASSED, FAILED), "A baseline's case has passed or failed.")
        _check_score(line["score"])
        counted = line["runs"] and _is_below(line["runs"], MAX_REPEATS + 1)
        _require(counted and _is_below(line["passes"], line["runs"] + 1), "runs is out of range.")
        _require(_is(runs, list) and all(map(read_line, runs)), "runs must be a list.")


def _experiment(fields: dict[str, Any]) -> Experiment:
    known = fields_of(Experiment, Prompt)
    return Experiment.from_fields({key: value for key, value in fields.items() if key in known})


def _check_score(value: Any) -> None:
    score = Decimal(str(value))
    _require(0 <= score <= 100 and score == round(score, 2), "score is 0 to 100, in hundredths.")


def _check_storable(value: Any, levels: int) -> None:
    if levels and isinstance(value, dict | list):
        for inner in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_storable(inner, levels - 1)
    else:
        check_storable(value)


def _require_small(calls: list[str], pieces: dict[str, Any]) -> None:
    fits = unpacked_size(calls, pieces) <= CALLS_LIMIT_MB * 2**20
    _require(fits, f"Its calls to models are over {CALLS_LIMIT_MB} MB.")


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _is(value: Any, *types: type) -> bool:
    return type(value) in types


def _is_below(value: Any, limit: int) -> bool:
    return type(value) is int and 0 <= value < limit


def _is_text(value: Any, most: int) -> bool:
    return type(value) is str and 0 < len(value) <= most


def _are_texts(value: Any) -> bool:
    return type(value) is list and all(type(each) is str for each in value)
