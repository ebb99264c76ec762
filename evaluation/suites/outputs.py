"""Matching a file of answers produced elsewhere to a suite's cases."""

from dataclasses import replace
from pathlib import Path

from evaluation.casefiles import CaseFileError, Problem
from evaluation.casefiles.problems import quote
from evaluation.cases.case import name_key
from evaluation.common.errors import suggest
from evaluation.reports.answers import StoredAnswer, read_answers
from evaluation.suites.suite import Suite

MOST_NAMES_SEARCHED = 20_000  # each suggestion searches every name


def load_outputs(path: Path, suite: Suite) -> dict[tuple[str, int], StoredAnswer]:
    """By case name and repeat. A case's answers fill its repeats in the file's order."""
    names = {name_key(entry.case.name): entry.case.name for entry in suite.entries}
    running = {case.name for case in suite.cases}
    outputs: dict[tuple[str, int], StoredAnswer] = {}
    problems: list[Problem] = []
    for line, answer in read_answers(path.read_bytes(), filename=str(path)):
        name = names.get(name_key(answer.case_name.strip()))
        if name is None:
            affordable = (len(problems) + 1) * len(running) <= MOST_NAMES_SEARCHED
            hint = suggest(answer.case_name, running) if affordable else ""
            fault = f"The suite has no case {quote(answer.case_name)}.{hint or ' Remove the line.'}"
            problems.append(Problem(line, "caseName", fault))
        elif name in running:
            repeat = next((n for n in range(suite.repeats) if (name, n) not in outputs), None)
            if repeat is None:
                fault = f"{quote(name)} has more answers than `repeats`. Remove one, or raise it."
                problems.append(Problem(line, "caseName", fault))
            else:
                # Scripts write "" or half an answer beside an error. It is an outage all the same.
                outputs[name, repeat] = replace(answer, raw_output=None) if answer.error else answer
    if problems:
        raise CaseFileError(str(path), problems, "line")
    return outputs
