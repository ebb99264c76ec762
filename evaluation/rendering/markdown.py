"""A summary for a pull request comment or a CI job.

Anything that a user or a model wrote goes in a fenced block, where it cannot format the
page, link anywhere or mention anyone.
"""

import re

from evaluation.common.phrases import counted
from evaluation.common.text import clip
from evaluation.rendering.findings import Findings
from evaluation.rendering.several import Several, has_more_to_say
from evaluation.rendering.text import case_block, error_blocks, summary
from evaluation.rendering.wrapping import labelled, markdown_table, wrap

# GitHub refuses a comment of over 65,536 characters.
ROOM_FOR_SUITES = 60_000
ROOM_FOR_CASES = 40_000
ROOM_FOR_BLAME = 12_000
WARNINGS_SHOWN = 8


def render_markdown(findings: Findings, room: int = ROOM_FOR_CASES) -> str:
    label, _, rest = findings.ruling.headline.partition(": ")
    overview = [wrap(reason, "", "  ") for reason in findings.ruling.reasons]
    figures = [labelled(*row) for row in summary(findings)]
    steps = [f"# {step.purpose}\n{step.command}" for step in findings.steps]

    cases: list[str] = []
    for case in findings.shown:
        block = case_block(findings, case)
        if (room := room - len(block)) < 0:
            cases.append(f"... and {len(findings.shown) - len(cases):,} more.")
            break
        cases.append(block)

    did_worse = findings.ruling.comparison and not findings.ruling.only_missed
    parts = [
        f"## {label}: `{findings.candidate.name}`",
        rest[:1].upper() + rest[1:],
        findings.link and f"[Open this run in the registry](<{findings.link}>)",
        _section(None, ["\n".join(lines) for lines in (overview, figures) if lines]),
        _section("Cases that did worse" if did_worse else "Failed cases", cases),
        _section("Warnings", [wrap(warning) for warning in findings.warnings[:WARNINGS_SHOWN]]),
        _section("Errors", error_blocks(findings)),
        _section("Blame", [clip(findings.blame.text, ROOM_FOR_BLAME)] if findings.blame else []),
        "\n".join(f"- {link}" for link in findings.blame.links) if findings.blame else "",
        _section("Next", steps, "sh"),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def render_several_markdown(several: Several) -> str:
    header, *rows = several.rows()
    table = markdown_table([header, *([f"`{name}`", *rest] for name, *rest in rows)])
    parts = [f"## {several.ruling.headline}\n\n{table}\n"]
    shown = [each for each in several.worst_first if has_more_to_say(each) or each.warnings]
    for number, findings in enumerate(shown):
        part = render_markdown(findings, ROOM_FOR_CASES // len(shown))
        if sum(map(len, parts)) + len(part) > ROOM_FOR_SUITES:
            parts.append(f"... and {counted(len(shown) - number, 'more suite')}, in the log.\n")
            break
        parts.append(part)
    return "\n".join(parts)


def _section(title: str | None, blocks: list[str], language: str = "text") -> str:
    if not blocks:
        return ""
    body = "\n\n".join(blocks)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    heading = f"### {title}\n\n" if title else ""
    return f"{heading}{fence}{language}\n{body}\n{fence}"
