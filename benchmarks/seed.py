"""Prepares a benchmark's rows inside the database.

    python benchmarks/seed.py STEP NUMBER...

The scale benchmark uses this to get a million runs without a million calls. A step is one of the
functions in STEPS. They skip the services, so use a scratch database.
"""

import os
import sys
import time
from typing import Any

import django
from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import Count, F, Max, Q, Sum
from django.utils import timezone

RUN_TABLES = ("BatchCase", "Answer", "EvaluationRun", "Result")


def table(name: str) -> Any:
    return apps.get_model("registry", name)


def multiply(names: tuple[str, ...], times: int) -> None:
    """Copies every row of these tables. A copy's references among them point at copies."""
    sizes = {model: model.objects.aggregate(last=Max("pk"))["last"] for model in map(table, names)}
    for number in range(1, times):
        with transaction.atomic():
            for model in sizes:
                _copy_rows(model, number, sizes)


def _copy_rows(model: Any, number: int, sizes: dict[Any, int]) -> None:
    columns, values = [], []
    for field in model._meta.concrete_fields:
        columns.append(column := connection.ops.quote_name(field.column))
        if shift := number * sizes.get(model if field.primary_key else field.related_model, 0):
            values.append(f"{column} + {shift}")
        elif field.name in ("name", "name_key"):
            values.append(f"{column} || '-{number}'")
        else:
            values.append(column)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) "
            f"SELECT {', '.join(values)} FROM {model._meta.db_table} "
            f"WHERE id <= {sizes[model]} ORDER BY id"
        )


def fail(batch: int, one_in: int) -> None:
    """Gives runs that passed the result and the answer of one that really failed."""
    runs = table("EvaluationRun").objects.filter(batch=batch)
    failed = runs.filter(status="FAILED").order_by("pk").first().result
    broken = runs.alias(rest=F("pk") % one_in).filter(rest=0, status="PASSED")
    copied = ("status", "score", "check_results", "failure_reasons", "parsed_output")
    results = table("Result").objects.filter(pk__in=broken.values("result"))
    results.update(**{name: getattr(failed, name) for name in copied})
    answers = table("Answer").objects.filter(pk__in=broken.values("answer"))
    answers.update(raw_output=failed.answer.raw_output)
    broken.update(status="FAILED")
    recount(batch)


def recount(batch: int) -> None:
    runs = table("EvaluationRun").objects.filter(batch=batch)
    totals = runs.aggregate(
        runs=Count("pk"), passed=Count("pk", filter=Q(status="PASSED")), score=Sum("result__score")
    )
    table("EvaluationBatch").objects.filter(pk=batch).update(
        total_runs=totals["runs"],
        passed_runs=totals["passed"],
        failed_runs=totals["runs"] - totals["passed"],
        score_sum=round(totals["score"] * 100),
    )


def grow(width: int, batches: int) -> None:
    """Gives the only batch `width` times its cases and runs, and copies it to make `batches`.

    Each copy fails one more case in 50.
    """
    # Checking the copies' foreign keys would take longer than making them.
    connection.disable_constraint_checking()
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET session_replication_role = replica")
    # It was held to nothing, and no timed request should have to find that out.
    table("EvaluationBatch").objects.update(verdict_state="STORED")
    multiply(("EvaluationCase", "CaseRevision", *RUN_TABLES), width)
    recount(1)
    multiply(("EvaluationBatch", *RUN_TABLES), batches)
    for copy in range(2, batches + 1):
        fail(copy, 50)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), apps.get_models()):
            cursor.execute(statement)
        if connection.vendor == "postgresql":  # Its autovacuum would have done this by now.
            cursor.execute("VACUUM ANALYZE")


def due(batch: int) -> None:
    """Has the batch's verdict worked out again."""
    rows = table("EvaluationBatch").objects.filter(pk=batch)
    rows.update(**rows.model.VERDICT_DUE)


def end(batch: int) -> None:
    """Has the batch end now, and prints the seconds and the bytes that its verdict takes."""
    from registry.services.verdicts import ensure_verdict

    rows = table("EvaluationBatch").objects.filter(pk=batch)
    rows.update(ended_at=timezone.now(), **rows.model.VERDICT_DUE)
    size, start = _database_bytes(), time.perf_counter()
    ensure_verdict(rows.get())
    print(time.perf_counter() - start, _database_bytes() - size)


def _database_bytes() -> int:
    used = "(page_count - freelist_count) * page_size"
    query = f"SELECT {used} FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    if connection.vendor == "postgresql":
        query = "SELECT pg_database_size(current_database())"
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]


@transaction.atomic
def history(batch: int, copies: int) -> None:
    """Fills the branch `nightly` with copies of the batch and its figures, without its runs."""
    row = table("EvaluationBatch").objects.get(pk=batch)
    stored = [row.reading, *row.figures.all(), *row.comparisons.all()]
    for number in range(copies):
        row.pk, row.branch, row.commit = None, "nightly", f"{number:040x}"
        row.save()
        for each in stored:
            each.pk, each.batch_id = None, row.pk
            each.save()


@transaction.atomic
def team(batch: int, workflows: int, batches: int) -> None:
    """Adds workflows whose batches are copies of this one, without its runs.

    Every other workflow's batches are pushed, half of them from the main branch and the rest from
    branches of five. The others' are started in the admin. One batch in ten regressed.
    """
    model = table("EvaluationBatch").objects.get(pk=batch)
    rate, compared = model.figures.get(kind="passRate"), model.comparisons.get()
    snapshot = table("Snapshot").objects.create(digest="", header={"name": "bench"}, notes=[])

    def copy(row: Any, **changes: Any) -> Any:
        fields = row._meta.concrete_fields
        kept = {each.attname: getattr(row, each.attname) for each in fields if not each.primary_key}
        return type(row)(**kept | changes)

    def batch_fields(number: int, pushed: bool) -> dict[str, Any]:
        verdict = "HOLDS" if number % 10 != 5 else "REGRESSED"
        if not pushed:
            return {"verdict": verdict, "model_name": f"model-{number}"}
        branch = "main" if number % 2 else f"change-{number // 10}"
        place = {"branch": branch, "commit": f"{number:040x}"}
        origin = place | {"baseline": "checksum"}
        return {"verdict": verdict, "snapshot_id": snapshot.pk, "origin": origin, **place}

    for number in range(workflows):
        name, pushed = f"team-{number}", bool(number % 2)
        owner = {"workflow_id": table("Workflow").objects.create(name=name, name_key=name).pk}
        rows = type(model).objects.bulk_create(
            copy(model, **owner, **batch_fields(each, pushed)) for each in range(batches)
        )
        against = {"baseline_id": None, "snapshot_id": snapshot.pk}
        if not pushed:
            (approval := copy(compared.baseline, batch_id=rows[0].pk, **owner)).save()
            type(approval).objects.filter(pk=approval.pk).update(created_at=model.created_at)
            against = {"baseline_id": approval.pk}
        for stored, changes, owners in (
            (model.reading, {}, rows),
            (rate, {}, rows),
            # Findings are large, and no page that is timed shows an old batch's.
            (compared, against | {"findings": {}}, rows[:-10]),
            (compared, against, rows[-10:]),
        ):
            copies = (copy(stored, batch_id=row.pk, **changes) for row in owners)
            type(stored).objects.bulk_create(copies)


STEPS = {step.__name__: step for step in (grow, fail, due, end, history, team)}

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    STEPS[sys.argv[1]](*map(int, sys.argv[2:]))
