"""A summary for a pull request comment or a CI job.

Anything that a user or a model wrote goes in a fenced block, where it cannot format the
page, link anywhere or mention anyone.
"""

import re

from evaluation.common.text import clip
from evaluation.rendering.blame import blame_text
from evaluation.rendering.findings import Findings
from evaluation.rendering.text import case_blocks, error_blocks, summary
from evaluation.rendering.wrapping import labelled, wrap

# GitHub refuses a comment of over 65,536 characters.
ROOM_FOR_CASES = 40_000
ROOM_FOR_BLAME = 12_000
WARNINGS_SHOWN = 8


def render_markdown(findings: Findings, room: int = ROOM_FOR_CASES) -> str:
    label, _, rest = findings.ruling.headline.partition(": ")
    overview = [wrap(reason, "", "  ") for reason in findings.ruling.reasons]
    figures = [labelled(*row) for row in summary(findings)]
    steps = [f"# {step.purpose}\n{step.command}" for step in findings.steps]

    cases: list[str] = []
    for block in case_blocks(findings, findings.shown):
        if (room := room - len(block)) < 0:
            cases.append(f"... and {len(findings.shown) - len(cases):,} more.")
            break
        cases.append(block)

    did_worse = findings.ruling.comparison and not findings.ruling.only_missed
    parts = [
        f"## {label}: `{findings.candidate.name}`",
        rest[:1].upper() + rest[1:],
        findings.link and f"[Open this run in the registry](<{findings.link}>)",
        section(None, ["\n".join(lines) for lines in (overview, figures) if lines]),
        section("Cases that did worse" if did_worse else "Failed cases", cases),
        section("Warnings", [wrap(warning) for warning in findings.warnings[:WARNINGS_SHOWN]]),
        section("Errors", error_blocks(findings)),
        section(
            "Blame", [clip(blame_text(findings.blame), ROOM_FOR_BLAME)] if findings.blame else []
        ),
        section("Next", steps, "sh"),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def section(title: str | None, blocks: list[str], language: str = "text") -> str:
    if not blocks:
        return ""
    body = "\n\n".join(blocks)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    heading = f"### {title}\n\n" if title else ""
    return f"{heading}{fence}{language}\n{body}\n{fence}"
