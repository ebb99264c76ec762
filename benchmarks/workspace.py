"""Verdicts, and the admin's pages as a browser fetches them, over large batches."""

import html
import re
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import Figure
from benchmarks.harness import require
from benchmarks.memory import MEMORY
from benchmarks.stack import Stack

REQUESTS, TAGS, HISTORY = 20, 250, 200
LEAST_BATCHES = 4
WORKFLOWS, BATCHES_OF_EACH = 20, 2000
TARGET = ("under", 300)
TREND = "/registry/workflow/1/trend/"


class View(NamedTuple):
    path: str
    shows: str
    """A pattern that the page must match, so that a quick wrong page is not timed."""


def cost_of_screens(
    cases: int, batches: int, postgres: str | None, keep: Path | None
) -> Iterator[Figure]:
    """Batch 1 is the baseline. In the last batch every case fails, and in the others a few do."""
    last = max(batches, LEAST_BATCHES)
    kept = keep and keep / f"{'postgres' if postgres else 'sqlite'}-{last}x{cases}"
    reused = kept if kept and kept.exists() else None
    with Stack(postgres, kept=reused) as stack:
        if not reused:
            stack.store_runs(cases, last, tags=TAGS)
            stack.seed("fail", last, 1)
            if kept:
                stack.keep(kept)
        stack.serve()
        stack.log_in()
        yield from _verdicts(stack, cases, last)
        stack.seed("history", 2, HISTORY)

        def comparison(batch: int) -> View:
            pair = f"baselineId={_approval(batch, last)}&candidateBatchId={batch}"
            return View(f"/compare/?{pair}", rf"(?s)Regressed.*All <b>{cases:,}</b>")

        figures = ("passRate", "latencyP95Ms", *(f"tag:tag-{number}" for number in range(8)))
        plotted = r'class="score"'
        pages = {
            "the overview": [View("/", rf"(?s)Regressed.*{plotted}")],
            "the trend": [
                View(f"{TREND}?branch={branch}&figure={figure}", plotted)
                for figure in figures
                for branch in ("", "nightly")
            ],
            "a comparison": [comparison(batch) for batch in range(2, last)],
            "a mass regression's comparison": [comparison(last)],
        }
        for title, views in pages.items():
            yield from _first_and_later(stack, f"{title}, {cases:,} cases", views)
        yield from _beside_a_verdict(stack, 2, [views[-1] for views in pages.values()])
        for title, batch in (("a few regressions", 2), ("a mass regression", last)):
            yield from _reviewing(stack, title, comparison(batch), pages["the overview"][0])
        stack.seed("team", 2, WORKFLOWS - 1, BATCHES_OF_EACH)
        crowded = View("/", f"(?s)({plotted}.*?See the trend.*?){{{WORKFLOWS}}}")
        seconds = [_fetch(stack, crowded)[0] for _ in range(REQUESTS)]
        title = f"the overview, {WORKFLOWS} workflows of {BATCHES_OF_EACH:,} batches"
        yield _p95(title, seconds)._replace(target=None)


def _approval(batch: int, last: int) -> int:
    """The first approval has the strict gate, and the second has the significant one."""
    return 1 if batch <= last // 2 else 2


def _verdicts(stack: Stack, cases: int, last: int) -> Iterator[Figure]:
    """Each is worked out in a new process, by the function that a worker calls."""
    costs: dict[str, list[list[float]]] = {}
    gates, approved = ("strict", "significant"), 0
    for batch in range(1, last + 1):
        if batch > 1 and _approval(batch, last) > approved:
            body = {"name": "bench", "batchId": 1, "gate": gates[approved]}
            approved = stack.send("POST", "/1/baselines", json=body).json()["id"]
        kind = {1: "no baseline", last: "a mass regression"}.get(batch)
        said = stack.seed("end", batch).split()
        costs.setdefault(kind or f"the {gates[approved - 1]} gate", []).append([*map(float, said)])
        verdict = stack.send("GET", f"/1/evaluation-batches/{batch}").json()["verdict"]
        require(verdict == ("REGRESSED" if batch > 1 else None), f"batch {batch} gave {verdict}.")
    for kind, measured in costs.items():
        seconds, size = map(statistics.median, zip(*measured, strict=True))
        yield Figure(f"seconds to store a verdict, {cases:,} cases, {kind}", seconds)
        yield Figure(f"MB that it adds to the database, {kind}", size / 1e6)


def _first_and_later(stack: Stack, title: str, views: Sequence[View]) -> Iterator[Figure]:
    """A first view is the very first request to a new server, which has cached nothing."""
    first, later = [], []
    for view in islice(cycle(views), REQUESTS):
        stack.serve(warm=False)
        first.append(_fetch(stack, view)[0])
        later.append(_fetch(stack, view)[0])
    yield _p95(f"{title}, first view after a restart", first)
    yield _p95(f"{title}, later views", later)


def _beside_a_verdict(stack: Stack, batch: int, views: Sequence[View]) -> Iterator[Figure]:
    """A worker works the batch's verdict out, and a program waits for it in the API."""
    worker, seconds = stack.start_worker(), []
    stack.seed("due", batch)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(stack.send, "GET", f"/1/evaluation-batches/{batch}")
        while not waiting.done():
            seconds += [_fetch(stack, view)[0] for view in views]
    require(waiting.result().json()["verdict"] == "REGRESSED", "the worker gave another verdict.")
    yield _p95("those pages while a worker works out a verdict", seconds)
    yield Figure("that worker's peak MB", worker.peak_mb, MEMORY)
    worker.stop()


def _reviewing(stack: Stack, title: str, comparison: View, overview: View) -> Iterator[Figure]:
    """A review is saved before each timed request, which must not make the next one slow."""
    _, page = _fetch(stack, comparison)
    _, page = _fetch(stack, View(_link(page, r'(/review/\?queue=regressions[^"]*)'), "Run"))
    left = int(re.findall(r"Regressions: ([\d,]+) left", page)[0].replace(",", ""))
    require(left > REQUESTS + 1, "too few cases regressed. Use more --cases.")
    times: dict[str, list[float]] = {"the queue": [], "the comparison": [], "the overview": []}
    for done in range(1, REQUESTS + 1):
        following = View(
            _link(page, r'([^"]*)" data-key="j"'), f"Regressions: {left - done:,} left"
        )
        run = re.findall(r"· Run (\d+)", page)[0]
        stack.send("PATCH", f"/1/evaluation-runs/{run}/result", json={"passed": True, "score": 100})
        fetched = [_fetch(stack, view) for view in (following, comparison, overview)]
        for seconds, (taken, _) in zip(times.values(), fetched, strict=True):
            seconds.append(taken)
        page = fetched[0][1]
    for name, seconds in times.items():
        yield _p95(f"{name} after a review, {title}", seconds)


def _fetch(stack: Stack, view: View) -> tuple[float, str]:
    """Times a page with the parts that its script fetches at once, which a closed case's is not."""
    start = time.perf_counter()
    page = stack.admin_page(view.path)
    shown = re.sub(r'(?s)<details class="case">.*?</details>', "", page)
    for part in re.findall(r'data-load="/admin([^"]*)', shown):
        page += stack.admin_page(html.unescape(part))
    seconds = time.perf_counter() - start
    require(re.search(view.shows, page), f"{view.path} does not show {view.shows}.")
    return seconds, page


def _link(page: str, rest: str) -> str:
    return html.unescape(re.findall(f'href="/admin{rest}', page)[0])


def _p95(title: str, seconds: Sequence[float]) -> Figure:
    p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    return Figure(f"p95 ms of {title}", p95 * 1000, TARGET)
