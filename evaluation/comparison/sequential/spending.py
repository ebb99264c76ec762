"""What a course asked again, and the calls that this saved."""

from typing import Any

from evaluation.common.phrases import counted, listing
from evaluation.comparison.sequential.course import Course
from evaluation.comparison.sequential.limits import LOOKS


def spending_fields(course: Course) -> dict[str, Any]:
    return {
        "calls": course.calls,
        "callsSaved": _saved(course),
        "runsOfEveryCase": course.looks,
        "cases": [{"name": name, "runs": runs} for name, runs in sorted(course.asked.items())],
        "reachedMaxCalls": course.capped,
    }


def spending_summary(course: Course) -> list[str]:
    saved = _saved(course)
    against = f"{abs(saved):,} {'more' if saved < 0 else 'fewer'} than {LOOKS} runs a case"
    again = [
        *listing("asked again after a new failure", sorted(course.asked)),
        *[f"Every case was asked {course.looks} times."] * (course.looks > 1),
    ]
    return [
        f"{counted(course.calls, 'call')}, {against}.",
        *(again or ["Nothing was asked again."]),
    ]


def _saved(course: Course) -> int:
    return LOOKS * course.cases - course.calls
