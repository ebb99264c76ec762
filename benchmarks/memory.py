"""Peak memory with many cases and with long ones, and how much a second run stores."""

import json
import random
import sqlite3
import string
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import repeat
from pathlib import Path
from typing import Any

from benchmarks.figures import Figure
from benchmarks.harness import EVALREG, PROMPT, answer, case, measure, passing, require, suite
from benchmarks.stack import Stack

MEMORY = ("at most", 250)
GROWTH = ("at most", 10)
LONG_CASES, CONTEXT_BYTES = 2000, 50_000
CONCURRENCY = 8


def many_cases(cases: int) -> Iterator[Figure]:
    """Two runs, their comparison in each place that offers one, and both kinds of import."""

    def peak(act: str, megabytes: float) -> Figure:
        return Figure(f"peak MB at {cases:,} cases: {act}", megabytes, MEMORY)

    with Stack() as stack:
        file = _write_suite(stack, map(case, range(cases)), PROMPT)
        # The baseline's answers come from a file, which spares half of the calls.
        _write_outputs(stack, map(answer, range(cases)))
        yield peak("run --outputs", stack.run("run", "suite.json", "--outputs", "outputs.jsonl"))
        yield peak("approve", stack.run("approve", _last_report(stack, cases)))
        yield peak("run, with a baseline", stack.run("run", "suite.json"))
        stack.model.require_calls(cases)
        reports = "baselines/bench.json", _last_report(stack, cases)
        yield peak("compare", stack.run("compare", *reports))
        yield peak("ingest of both runs", _ingest(stack, runs=2 * cases))
        yield peak("import", stack.run("import", file, "--workflow", "by command"))

        pair = {"baselineBatchId": 1, "candidateBatchId": 2}
        stack.serve()
        stack.log_in()
        page = stack.admin_page("/compare/", params=pair)
        require(f"All <b>{cases:,}</b>" in page, "the admin did not compare every case.")
        yield peak("comparison in the admin", stack.server.peak_mb)

        stack.serve()
        listed = stack.count_names("/1/evaluation-batches/compare", params=pair)
        require(listed == cases, f"the API compared {listed} cases.")
        yield peak("comparison in the API", stack.server.peak_mb)

        stack.serve()
        workflow = stack.send("POST", "", json={"name": "by API"}).json()["id"]
        with file.open("rb") as body:
            require(stack.import_cases(body, workflow) == cases, "the import lost cases.")
        yield peak("import in the API", stack.server.peak_mb)

        stack.serve()
        table = stack.send("GET", f"/{workflow}/evaluation-cases/export?format=csv").content
        require(table.count(b'"case-') == cases, "the CSV export lost cases.")
        yield peak("CSV export in the API", stack.server.peak_mb)

        export = stack.send("GET", f"/{workflow}/evaluation-cases/export?format=jsonl").content
        edited = export.replace(b'"enabled": true', b'"enabled": false')
        stack.serve()
        reply = stack.send(
            "POST", f"/{workflow}/evaluation-cases/import?format=jsonl", data=edited
        ).json()
        require(reply["updated"] == cases, "the edited export did not update every case.")
        yield peak("import of an edited export in the API", stack.server.peak_mb)

        stack.run("approve", reports[1])
        yield peak("run --replay", stack.run("run", "suite.json", "--replay"))
        stack.model.require_calls(0)


def gated_for_ci(cases: int) -> Iterator[Figure]:
    """A gate that writes JUnit and Markdown, when it holds and when most cases got worse."""
    run = ("run", "suite.json", "--outputs", "outputs.jsonl")
    files = ("--junit", "junit.xml", "--markdown", "summary.md")
    with Stack() as stack:
        _write_suite(stack, map(case, range(cases)), PROMPT)
        _write_outputs(stack, map(answer, range(cases)))
        stack.run(*run)
        stack.run("approve", _last_report(stack, cases))
        title = f"peak MB at {cases:,} cases: JUnit and Markdown"
        yield Figure(f"{title}, when the gate holds", stack.run(*run, *files), MEMORY)
        _require_junit(stack, tests=cases, failures=0)

        _write_outputs(stack, repeat(answer(0), cases))
        megabytes = measure([EVALREG, *run, *files], stack.folder, stack.env, exits=1).peak_mb
        yield Figure(f"{title}, when most cases regress", megabytes, MEMORY)
        had_that_fault = len(range(0, cases, 30))
        _require_junit(stack, tests=cases, failures=cases - had_that_fault)


def _require_junit(stack: Stack, *, tests: int, failures: int) -> None:
    with (stack.folder / "junit.xml").open() as lines:
        tags = Counter(line.split()[0] for line in lines if line.lstrip().startswith("<"))
    require(tags["<testcase"] == tests, f"the JUnit file has {tags['<testcase']} tests.")
    require(tags["<failure"] == failures, f"the JUnit file has {tags['<failure']} failures.")


def pushed_cases(cases: int, postgres: str | None) -> Iterator[Figure]:
    """A run and its baseline, sent to a server that has neither."""
    with Stack() as sender, Stack(postgres) as receiver:
        _write_suite(sender, map(case, range(cases)), PROMPT)
        _write_outputs(sender, map(answer, range(cases)))
        sender.run("run", "suite.json", "--outputs", "outputs.jsonl")
        sender.run("approve", _last_report(sender, cases))
        sender.run("run", "suite.json", "--outputs", "outputs.jsonl")

        receiver.serve()
        sender.env["EVALREG_URL"] = receiver.url
        title = f"peak MB at {cases:,} cases"
        yield Figure(f"{title}: push", sender.run("push", _last_report(sender, cases)), MEMORY)
        yield Figure(f"{title}: the server that gets it", receiver.server.peak_mb, MEMORY)
        (batch,) = receiver.send("GET", "/1/evaluation-batches").json()
        receiver.finish(batch["id"], cases=cases)
        require(batch["verdict"] == "HOLDS", f"the pushed run's verdict is {batch['verdict']}.")
        yield Figure(f"{title}: that server, with its verdict", receiver.server.peak_mb, MEMORY)

        receiver.log_in()
        receiver.serve()
        page = receiver.admin_page("/compare/", params={"candidateBatchId": batch["id"]})
        require(f"Unchanged <b>{cases:,}</b>" in page, "the snapshot does not hold every case.")
        yield Figure(f"{title}: comparison with the snapshot", receiver.server.peak_mb, MEMORY)


def long_cases() -> Iterator[Figure]:
    title = f"{LONG_CASES:,} cases of {CONTEXT_BYTES // 1000} KB"
    with Stack() as stack:
        _write_suite(stack, _cases_with_context(), PROMPT + "\n\n{{context}}")
        sizes = []
        for number, run in enumerate(("first", "second"), 1):
            yield Figure(
                f"{title}: peak MB of the {run} run", stack.run("run", "suite.json"), MEMORY
            )
            stack.model.require_calls(LONG_CASES)
            _last_report(stack, LONG_CASES)
            megabytes = _ingest(stack, runs=number * LONG_CASES)
            yield Figure(f"{title}: peak MB of its ingest", megabytes, MEMORY)
            sizes.append(sum(f.stat().st_size for f in stack.home.rglob("*") if f.is_file()) / 1e6)
        yield Figure(f"{title}: MB in the home after the first run", sizes[0])
        yield Figure(f"{title}: MB added by the second run", sizes[1] - sizes[0], GROWTH)


def _cases_with_context() -> Iterator[dict[str, Any]]:
    """No two contexts are alike, so that nothing is saved by storing one for all."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(5000)]
    for number in range(LONG_CASES):
        fields = case(number)
        fields["inputPayload"]["context"] = " ".join(chance.choices(words, k=CONTEXT_BYTES // 8))
        yield fields


def _write_suite(stack: Stack, cases: Iterable[dict[str, Any]], prompt: str) -> Path:
    """Returns the path of its case file."""
    _write_lines(file := stack.folder / "cases.jsonl", cases)
    fields = suite(file.name, concurrency=CONCURRENCY) | {"promptText": prompt}
    (stack.folder / "suite.json").write_text(json.dumps(fields))
    return file


def _write_outputs(stack: Stack, answers: Iterable[str]) -> None:
    outputs = ({"caseName": f"case-{n}", "rawOutput": text} for n, text in enumerate(answers))
    _write_lines(stack.folder / "outputs.jsonl", outputs)


def _write_lines(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with path.open("w") as stream:
        stream.writelines(f"{json.dumps(record)}\n" for record in records)


def _last_report(stack: Stack, cases: int) -> Path:
    """Checks its count of passes against the model's script."""
    path = max(stack.folder.glob("reports/*.json"))
    with path.open() as lines:
        passed = sum('"status": "PASSED"' in line for line in lines)
    require(passed == len(passing(cases)), f"{path.name} has {passed} passes.")
    return path


def _ingest(stack: Stack, *, runs: int) -> float:
    """Any command that opens the database ingests first. Returns its peak MB."""
    megabytes = stack.run("manage", "check")
    with closing(sqlite3.connect(stack.home / "registry.sqlite3")) as database:
        (stored,) = database.execute("SELECT count(*) FROM registry_evaluationrun").fetchone()
    require(stored == runs, f"the registry holds {stored} runs, not {runs}.")
    return megabytes
