"""Memory and time to collect a log, and how the time for a line grows with its size."""

import json
import os
import random
import string
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.harness import EVALREG, measure, require
from benchmarks.memory import MEMORY

SAMPLE = 100


def collected_log(lines: int) -> Iterator[Figure]:
    """No two lines are duplicates, and every tenth holds an e-mail address of its own."""
    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), (lines // 10, lines)
        for size in sizes:
            with (folder / f"{size}.jsonl").open("w") as log:
                log.writelines(_lines(size))
        acts = {
            "collect": ("--write-outputs", "outputs.jsonl"),
            f"collect --sample {SAMPLE}": ("--sample", SAMPLE),
        }
        for act, options in acts.items():
            times = []
            for size in sizes:
                command = [EVALREG, "collect", f"{size}.jsonl", "--into", "cases.jsonl", *options]
                cost = measure(command, folder, dict(os.environ))
                with (folder / "cases.jsonl").open() as cases:
                    count = sum(1 for _ in cases)
                for written in ("cases.jsonl", "outputs.jsonl"):
                    (folder / written).unlink(missing_ok=True)
                require(count == (SAMPLE if SAMPLE in options else size), f"{act} gave {count}.")
                times.append(cost.seconds * 1000 / size)
                yield Figure(f"{act}: ms a line at {size:,}", times[-1])
            yield Figure(f"{act}: % growth", (times[1] / times[0] - 1) * 100, ("under", 20))
            yield Figure(f"{act}: peak MB at {lines:,} lines", cost.peak_mb, MEMORY)


def _lines(count: int) -> Iterator[str]:
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(5000)]
    for number in range(count):
        address = f" Write to user{number}@example.com." * (number % 10 == 0)
        question = f"Order {number}: {' '.join(chance.choices(words, k=12))}?{address}"
        messages = [
            {"role": "system", "content": "You answer for a shop. Be brief."},
            {"role": "user", "content": question},
        ]
        said = {"role": "assistant", "content": " ".join(chance.choices(words, k=30))}
        reply = {"id": f"reply-{number}", "choices": [{"message": said, "finish_reason": "stop"}]}
        line = {"request": {"model": "small", "messages": messages}, "response": reply}
        yield json.dumps(line) + "\n"
