"""What several suites found, as one table with one verdict."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from evaluation.common.phrases import counted
from evaluation.comparison.gate import Verdict
from evaluation.comparison.ruling import Ruling
from evaluation.comparison.verdict import overall, severity
from evaluation.rendering.fields import findings_json
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import render_text
from evaluation.rendering.wrapping import text_table


@dataclass(frozen=True)
class Several:
    suites: Sequence[Findings]

    @cached_property
    def ruling(self) -> Ruling:
        return overall([each.ruling for each in self.suites])

    @property
    def worst_first(self) -> list[Findings]:
        return sorted(self.suites, key=lambda each: severity(each.ruling))

    def rows(self) -> list[list[str]]:
        return [["suite", "result", "passed", "worse"], *map(_row, self.suites)]


def render_several_text(several: Several) -> str:
    """A suite that holds with nothing to add has only its row."""
    shown = (each for each in several.worst_first if has_more_to_say(each))
    details = [f"== {each.candidate.name} ==\n{render_text(each)}" for each in shown]
    return "\n".join([f"{several.ruling.headline}\n", f"{text_table(several.rows())}\n", *details])


def several_json(several: Several) -> Iterator[str]:
    ruling = several.ruling
    head = {"exitCode": ruling.exit_code, "verdict": ruling.verdict, "summary": ruling.headline}
    yield f'{json.dumps(head).removesuffix("}")}, "suites": [\n'
    for number, findings in enumerate(several.suites):
        if number:
            yield ","
        yield from findings_json(findings)
    yield "]}\n"


def has_more_to_say(findings: Findings) -> bool:
    more = findings.steps or findings.link or findings.candidate.results.replayed
    if findings.ruling.verdict is not Verdict.HOLDS or more:
        return True
    return bool(findings.ruling.compared.spending.reasons)


def _row(findings: Findings) -> list[str]:
    reports = filter(None, (findings.baseline, findings.candidate) if findings.ruling.ran else ())
    totals = [report.results.checked.totals for report in reports if report.results.checked.cases]
    passed = " -> ".join(f"{each.passed_runs:,} of {each.total_runs:,}" for each in totals)
    worse = counted(len(findings.ruling.regressed), "case") if findings.ruling.regressed else ""
    return [findings.candidate.name, findings.ruling.label, passed, worse]
