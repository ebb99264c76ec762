"""Copies the registry's only batch, with its runs, answers and results, inside the database.

    python benchmarks/seed.py FIRST LAST

Copy n is batch n + 1, and fails one more case in 50 than the original. The scale benchmark uses
this to get a million runs without a million calls. It skips the services: use a scratch database.
"""

import os
import sys
from typing import Any

import django
from django.db import connection, transaction
from django.db.models import Count, F, Max, Q, Sum


def copy_batch(number: int) -> None:
    from registry.models import Answer, BatchCase, EvaluationBatch, EvaluationRun, Result

    tables: list[Any] = [EvaluationBatch, BatchCase, Answer, EvaluationRun, Result]
    # In a new database, each table's ids start at 1 and the original has a row for each run.
    runs = EvaluationBatch.objects.get(pk=1).total_runs
    sizes = dict.fromkeys(tables, runs) | {EvaluationBatch: 1}
    for table in tables:
        assert table.objects.aggregate(last=Max("pk"))["last"] == number * sizes[table]
        columns, values = [], []
        for field in table._meta.concrete_fields:
            shift = number * sizes.get(table if field.primary_key else field.related_model, 0)
            columns.append(column := connection.ops.quote_name(field.column))
            values.append(f"{column} + {shift}" if shift else column)
        with connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {table._meta.db_table} ({', '.join(columns)}) "
                f"SELECT {', '.join(values)} FROM {table._meta.db_table} "
                f"WHERE id <= {sizes[table]}"
            )

    copied = EvaluationRun.objects.filter(batch=number + 1)
    broken = copied.alias(rest=F("pk") % 50).filter(rest=0)
    Result.objects.filter(pk__in=broken.values("result")).update(status="FAILED", score=0)
    broken.update(status="FAILED")
    totals = copied.aggregate(
        passed=Count("pk", filter=Q(status="PASSED")), score=Sum("result__score")
    )
    EvaluationBatch.objects.filter(pk=number + 1).update(
        passed_runs=totals["passed"],
        failed_runs=runs - totals["passed"],
        score_sum=round(totals["score"] * 100),
    )


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    # Checking the copies' foreign keys would take longer than making them.
    connection.disable_constraint_checking()
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET session_replication_role = replica")
    first, last = map(int, sys.argv[1:])
    for number in range(first, last + 1):
        with transaction.atomic():
            copy_batch(number)
