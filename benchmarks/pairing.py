"""How long a `records` check takes to score one answer of 1,000 records.

    python -m benchmarks.pairing

Prints a Markdown table, and exits 1 if a row takes over a second.
"""

import argparse
import json
import random
import sys
import time
from datetime import date, timedelta
from typing import Any

from evaluation.cases.case import Case
from evaluation.experiments.prompt import Prompt
from evaluation.scoring.answer import Answer
from evaluation.scoring.score import score_answer

MOST_SECONDS = 1.0
FIELDS = {"price": {"tolerance": 0.01}, "due": {"type": "date"}}

Records = list[dict[str, Any]]


def line_items(count: int, chance: random.Random) -> Records:
    return [
        {
            "sku": f"A{number}",
            "name": f"part {chance.randrange(count)}",
            "count": chance.randint(1, 5),
            "price": chance.randrange(10_000) / 100,
            "due": (date(2026, 1, 1) + timedelta(chance.randrange(1000))).isoformat(),
        }
        for number in range(count)
    ]


def with_mistakes(records: Records, share: float, chance: random.Random) -> Records:
    """A wrong field has another record's value, so that it pulls towards a wrong pair."""
    return [
        {name: (chance.choice(records) if chance.random() < share else each)[name] for name in each}
        for each in chance.sample(records, len(records))
    ]


def timed(expected: Records, answer: Records, key: str | None) -> tuple[float, float | None]:
    check = {"type": "records", "path": "items", "value": expected, "key": key, "fields": FIELDS}
    case = Case.from_fields({"name": "invoice", "inputPayload": {"n": 1}, "checks": [check]})
    reply, start = Answer(json.dumps({"items": answer})), time.perf_counter()
    (result,) = score_answer(case, reply, Prompt("")).check_results
    return time.perf_counter() - start, result.grade


def main() -> int:
    parser = argparse.ArgumentParser(description="How long a records check takes.")
    parser.add_argument("--records", type=int, default=1000, help="on each side (default 1000)")
    chance = random.Random(1)
    expected = line_items(parser.parse_args().records, chance)
    print("| Fields that are wrong | Paired by | Grade | Seconds |\n|---|---|--:|--:|")
    slowest = 0.0
    for share in (0, 0.1, 1):
        answer = with_mistakes(expected, share, chance)
        for key in ("sku", None):
            seconds, grade = timed(expected, answer, key)
            slowest = max(slowest, seconds)
            print(
                f"| {share:.0%} | {'key' if key else 'best match'} | {grade:.3f} | {seconds:.2f} |"
            )
    return int(slowest > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
