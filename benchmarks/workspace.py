"""The admin's overview and regressions queue, as a browser fetches them, over large batches."""

import html
import re
import statistics
import time
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.harness import require
from benchmarks.stack import Stack

REQUESTS = 20
TARGET = ("under", 300)


def cost_of_screens(stack: Stack, cases: int, batches: int) -> Iterator[Figure]:
    """The last batch is the candidate. A review is saved before each timed request."""
    for gate in ("strict", "significant"):
        stack.send("POST", "/1/baselines", json={"name": "bench", "batchId": 1, "gate": gate})
        start = time.perf_counter()
        verdict = _whole_page(stack, "/")
        yield Figure(f"seconds to the first verdict, {gate} gate", time.perf_counter() - start)
        require(f"Batch {batches} against bench" in verdict, "the overview has no verdict.")
        link = re.findall(r'href="/admin(/review/\?queue=regressions[^"]*)', verdict)[0]
        page = stack.admin_page(html.unescape(link))
        require(_left(page) > REQUESTS + 1, "too few cases regressed. Use more --cases.")

        times: dict[str, list[float]] = {"the overview": [], "a page of the regressions queue": []}
        for _ in range(REQUESTS):
            following = html.unescape(re.findall(r'href="/admin([^"]*)" data-key="j"', page)[0])
            left = _left(page)
            review = {"passed": True, "score": 100}
            stack.send("PATCH", f"/1/evaluation-runs/{_run_id(page)}/result", json=review)
            start = time.perf_counter()
            page = _whole_page(stack, following)
            middle = time.perf_counter()
            verdict = _whole_page(stack, "/")
            times["the overview"].append(time.perf_counter() - middle)
            times["a page of the regressions queue"].append(middle - start)
            require(_left(page) == left - 1, "the queue kept a reviewed run.")
            require(f"{left - 1:,} regression" in verdict, "the overview's count is old.")
        for title, seconds in times.items():
            p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1] * 1000
            yield Figure(f"p95 ms of {title}, {cases:,} cases, {gate} gate", p95, TARGET)


def _whole_page(stack: Stack, path: str) -> str:
    """With the parts that its script fetches."""
    page = stack.admin_page(path)
    parts = re.findall(r'data-load="/admin([^"]*)', page)
    return page + "".join(stack.admin_page(html.unescape(part)) for part in parts)


def _left(page: str) -> int:
    return int(re.findall(r"Regressions: ([\d,]+) left", page)[0].replace(",", ""))


def _run_id(page: str) -> str:
    return re.findall(r"· Run (\d+)", page)[0]
