"""Multiplies the registry's only batch inside the database.

    python benchmarks/seed.py WIDTH BATCHES

The batch gets WIDTH times its cases and runs. It is then copied until there are BATCHES, and each
copy fails one more case in 50. The scale benchmark uses this to get a million runs without a
million calls. It skips the services: use a scratch database.
"""

import os
import sys
from typing import Any

import django
from django.apps import apps
from django.db import connection, transaction
from django.db.models import Count, F, Max, Q, Sum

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


def fail_more(batch: int) -> None:
    runs = table("EvaluationRun").objects.filter(batch=batch).alias(rest=F("pk") % 50)
    broken = runs.filter(rest=0)
    table("Result").objects.filter(pk__in=broken.values("result")).update(status="FAILED", score=0)
    broken.update(status="FAILED")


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


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    # Checking the copies' foreign keys would take longer than making them.
    connection.disable_constraint_checking()
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET session_replication_role = replica")
    width, batches = map(int, sys.argv[1:])
    multiply(("EvaluationCase", "CaseRevision", *RUN_TABLES), width)
    recount(1)
    multiply(("EvaluationBatch", *RUN_TABLES), batches)
    for copy in range(2, batches + 1):
        fail_more(copy)
        recount(copy)
