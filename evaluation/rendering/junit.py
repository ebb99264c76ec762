"""JUnit XML with one test for each case and threshold. It is green exactly at exit code 0."""

from collections import Counter
from xml.etree import ElementTree

from evaluation.common.text import clip, printable
from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.gate import Verdict
from evaluation.rendering.evidence import QUOTE_LENGTH, broken_checks
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import case_block, render_text

_OF_THRESHOLD = {True: None, False: "failure", None: "error"}


def render_junit(*suites: Findings) -> str:
    elements = [_suite(findings) for findings in suites]
    root = ElementTree.Element("testsuites", name=", ".join(e.attrib["name"] for e in elements))
    for count in ("tests", "failures", "errors", "skipped"):
        root.set(count, str(sum(int(each.attrib[count]) for each in elements)))
    root.set("time", f"{sum(float(each.attrib['time']) for each in elements):.3f}")
    root.extend(elements)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _suite(findings: Findings) -> ElementTree.Element:
    regressed = {case.name for case in findings.ruling.regressed}
    marks = [_mark(findings, case, case.name in regressed) for case in findings.cases]
    limits = [
        (_OF_THRESHOLD[each.met], f"It is {each.figure}.") for each in findings.ruling.thresholds
    ]
    if findings.ruling.exit_code and not any(
        tag in ("failure", "error") for tag, _ in marks + limits
    ):
        # The gate failed for a reason that belongs to no single case, so every case is marked.
        kind = "failure" if findings.ruling.verdict is Verdict.REGRESSED else "error"
        marks = [(kind, findings.ruling.headline)] * len(marks)

    tags = Counter(tag for tag, _ in marks + limits)
    seconds = [_seconds(findings, case) for case in findings.cases]
    counts = {
        "name": findings.candidate.name,
        "tests": str(tags.total()),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(seconds):.3f}",
    }
    suite = ElementTree.Element("testsuite", counts)
    for case, (tag, message), time in zip(findings.cases, marks, seconds, strict=True):
        test = ElementTree.SubElement(
            suite, "testcase", classname=findings.candidate.name, name=printable(case.name)
        )
        test.set("time", f"{time:.3f}")
        is_known = findings.ruling.ran or findings.ruling.comparison
        details = case_block(case, findings.evidence(case)) if is_known else None
        if tag:
            ElementTree.SubElement(test, tag, message=printable(message)).text = details
        else:
            ElementTree.SubElement(test, "system-out").text = details
    for threshold, (tag, message) in zip(findings.ruling.thresholds, limits, strict=True):
        names = {"classname": f"{findings.candidate.name}.thresholds", "time": "0.000"}
        test = ElementTree.SubElement(suite, "testcase", names, name=printable(threshold.demand))
        if tag:
            ElementTree.SubElement(test, tag, message=message)
    lines = render_text(findings).split("\n")
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(printable, lines))
    return suite


def _seconds(findings: Findings, case: CaseComparison) -> float:
    """The time that the model took over the case's runs."""
    return sum(run.answer.latency_ms or 0 for run in findings.runs.of_case(case.name)) / 1000


def _mark(findings: Findings, case: CaseComparison, regressed: bool) -> tuple[str | None, str]:
    """A case that failed in the baseline too is no failure here: the gate asks what got worse."""
    result, reasons = case.candidate, " ".join(case.reasons)
    if regressed:
        if case.worse_checks and not case.regressed:
            return "failure", f"A check holds less often: {broken_checks(case)[0]}"
        run = findings.evidence(case)
        cause = next(iter(run.result.failure_reasons), reasons) if run and run.result else reasons
        return "failure", clip(cause, QUOTE_LENGTH) or findings.ruling.headline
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
