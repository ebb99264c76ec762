"""What several suites found, as one table with one verdict."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaluation.common.phrases import counted
from evaluation.comparison.gate import Verdict
from evaluation.rendering.fields import findings_json
from evaluation.rendering.findings import EXIT_CODES, Findings
from evaluation.rendering.markdown import ROOM_FOR_CASES, render_markdown
from evaluation.rendering.text import render_text
from evaluation.rendering.wrapping import markdown_table, text_table

_WORST_FIRST = (Verdict.REGRESSED, Verdict.NO_VERDICT, None, Verdict.HOLDS)
_ROOM = 60_000


@dataclass(frozen=True)
class Several:
    suites: Sequence[Findings]

    @property
    def verdict(self) -> Verdict | None:
        """HOLDS only if every suite was gated and held."""
        return self.worst_first[0].verdict

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def worst_first(self) -> list[Findings]:
        return sorted(self.suites, key=lambda each: _WORST_FIRST.index(each.verdict))

    @property
    def headline(self) -> str:
        label = self.worst_first[0].label
        alike = sum(each.label == label for each in self.suites)
        return f"{label}: {alike} of {counted(len(self.suites), 'suite')}."

    def rows(self) -> list[list[str]]:
        return [["suite", "result", "passed", "worse"], *map(_row, self.suites)]


def render_several_text(several: Several) -> str:
    """A suite that holds with nothing to add has only its row."""
    shown = (each for each in several.worst_first if _has_more_to_say(each))
    details = [f"== {each.candidate.name} ==\n{render_text(each)}" for each in shown]
    return "\n".join([f"{several.headline}\n", f"{text_table(several.rows())}\n", *details])


def render_several_markdown(several: Several) -> str:
    header, *rows = several.rows()
    table = markdown_table([header, *([f"`{name}`", *rest] for name, *rest in rows)])
    parts = [f"## {several.headline}\n\n{table}\n"]
    shown = [each for each in several.worst_first if _has_more_to_say(each) or each.warnings]
    for number, findings in enumerate(shown):
        part = render_markdown(findings, ROOM_FOR_CASES // len(shown))
        if sum(map(len, parts)) + len(part) > _ROOM:
            parts.append(f"... and {counted(len(shown) - number, 'more suite')}, in the log.\n")
            break
        parts.append(part)
    return "\n".join(parts)


def several_json(several: Several) -> Iterator[str]:
    head = {"exitCode": several.exit_code, "verdict": several.verdict, "summary": several.headline}
    yield f'{json.dumps(head).removesuffix("}")}, "suites": [\n'
    for number, findings in enumerate(several.suites):
        if number:
            yield ","
        yield from findings_json(findings)
    yield "]}\n"


def _has_more_to_say(findings: Findings) -> bool:
    return findings.verdict is not Verdict.HOLDS or bool(findings.steps or findings.link)


def _row(findings: Findings) -> list[str]:
    reports = filter(None, (findings.baseline, findings.candidate) if findings.ran else ())
    totals = [report.results.totals for report in reports]
    passed = " -> ".join(f"{each.passed_runs:,} of {each.total_runs:,}" for each in totals)
    worse = counted(len(findings.regressed), "case") if findings.regressed else ""
    return [findings.candidate.name, findings.label, passed, worse]
