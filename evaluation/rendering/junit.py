"""JUnit XML with one test for each case and threshold. It is green exactly at exit code 0."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from evaluation.common.text import clip, printable
from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.gate import Verdict
from evaluation.rendering.evidence import QUOTE_LENGTH, broken_checks
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import case_block, render_text
from evaluation.reports.recorded import RecordedRun

_OF_THRESHOLD = {True: None, False: "failure", None: "error"}

Mark = tuple[str | None, str]
"""The tag of a test that did not pass, or None, and its message."""

_REGRESSED: Mark = ("failure", "")
"""Its message is worked out when the test is written, so that they are never all held at once."""


class _Tests(NamedTuple):
    """What the opening tags count, which must be known before any test is written."""

    findings: Findings
    cases: list[Mark]
    thresholds: list[Mark]
    seconds: list[float]


def render_junit(*suites: Findings) -> Iterator[str]:
    """Yields the document a test at a time, since the whole of it may not fit in memory."""
    every = list(map(_tests, suites))
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f"{_opening('testsuites', every)}\n"
    for tests in every:
        yield f"  {_opening('testsuite', [tests])}\n"
        for element in _elements(tests):
            for child in element:  # ElementTree.indent leaves garbage in a cycle at each call
                element.text, child.tail = "\n      ", "\n    "
            yield f"    {tostring(element, 'unicode')}\n"
        yield "    <system-out>"
        for line in re.finditer(r"(.*)\n", render_text(tests.findings)):
            yield f"{escape(printable(line[1]), quote=False)}\n"
        yield "</system-out>\n  </testsuite>\n"
    yield "</testsuites>\n"


def _tests(findings: Findings) -> _Tests:
    regressed = {case.name for case in findings.ruling.regressed}
    marks = [
        _REGRESSED if case.name in regressed else _mark(findings, case) for case in findings.cases
    ]
    limits = [(_OF_THRESHOLD[each.met], each.finding) for each in findings.ruling.thresholds]
    if findings.ruling.exit_code and not any(
        tag in ("failure", "error") for tag, _ in marks + limits
    ):
        # The gate failed for a reason that belongs to no single case, so every case is marked.
        kind = "failure" if findings.ruling.verdict is Verdict.REGRESSED else "error"
        marks = [(kind, findings.ruling.headline)] * len(marks)
    return _Tests(findings, marks, limits, [_seconds(findings, case) for case in findings.cases])


def _opening(name: str, suites: Sequence[_Tests]) -> str:
    tags = Counter(tag for each in suites for tag, _ in each.cases + each.thresholds)
    counts = {
        "name": ", ".join(each.findings.candidate.name for each in suites),
        "tests": str(tags.total()),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(sum(each.seconds) for each in suites):.3f}",
    }
    empty = tostring(Element(name, counts), "unicode", short_empty_elements=False)
    return empty.removesuffix(f"</{name}>")


def _elements(tests: _Tests) -> Iterator[Element]:
    findings = tests.findings
    suite, is_known = findings.candidate.name, findings.ruling.ran or findings.ruling.comparison
    for case, mark, time in zip(findings.cases, tests.cases, tests.seconds, strict=True):
        run = findings.evidence(case)
        tag, message = ("failure", _cause(findings, case, run)) if mark is _REGRESSED else mark
        test = Element("testcase", classname=suite, name=printable(case.name), time=f"{time:.3f}")
        details = case_block(findings, case) if is_known else None
        if tag:
            SubElement(test, tag, message=printable(message)).text = details
        else:
            SubElement(test, "system-out").text = details
        yield test
    for threshold, (tag, message) in zip(findings.ruling.thresholds, tests.thresholds, strict=True):
        name = printable(threshold.demand)
        test = Element("testcase", classname=f"{suite}.thresholds", time="0.000", name=name)
        if tag:
            SubElement(test, tag, message=message)
        yield test


def _seconds(findings: Findings, case: CaseComparison) -> float:
    """The time that the model took over the case's runs."""
    return sum(run.answer.latency_ms or 0 for run in findings.runs.of_case(case.name)) / 1000


def _cause(findings: Findings, case: CaseComparison, run: RecordedRun | None) -> str:
    """Says why a case regressed."""
    if not case.worse_checks and (lower := case.lower_grades):
        return f"The grade is lower for {lower[0]}"
    if case.worse_checks and not (case.regressed or case.lost):
        return f"A check holds less often: {broken_checks(case)[0]}"
    reasons = " ".join(case.reasons)
    cause = next(iter(run.result.failure_reasons), reasons) if run and run.result else reasons
    return clip(cause, QUOTE_LENGTH) or findings.ruling.headline


def _mark(findings: Findings, case: CaseComparison) -> Mark:
    """A case that failed in the baseline too is no failure here: the gate asks what got worse."""
    result, reasons = case.candidate, " ".join(case.reasons)
    if not findings.ruling.ran:
        return ("error" if findings.ruling.exit_code else "skipped"), findings.ruling.headline
    if result and (result.all_errors or result.passed is None):
        return "error", "The case errored." if result.all_errors else "The case has no answer."
    if findings.ruling.comparison is None or (
        case.baseline is None and not findings.ruling.exit_code
    ):
        return "skipped", f"Not gated: there is no baseline for it. It {result and result.status}."
    if case.outcome is Outcome.NOT_COMPARABLE:
        return "error", reasons
    return None, ""
