from collections.abc import Callable
from typing import Any

from django.db import migrations

from evaluation.experiments.settings import stored_judge
from providers import without_secrets
from registry.stored_secrets import scrubbed_header, scrubbed_origin

COLUMNS: list[tuple[str, str, Callable[[Any], Any]]] = [
    ("EvaluationBatch", "run_config", without_secrets),
    ("EvaluationBatch", "judge", stored_judge),
    ("EvaluationBatch", "origin", scrubbed_origin),
    ("EvaluationRun", "run_config", without_secrets),
    ("EvaluationRun", "judge", stored_judge),
    ("Snapshot", "header", scrubbed_header),
]


def scrub(apps: Any, schema_editor: Any) -> None:
    """A batch's runs share their settings, so each distinct value takes one statement."""
    changed = 0
    for model, column, scrubbed in COLUMNS:
        rows = apps.get_model("registry", model).objects
        for value in filter(None, list(rows.values_list(column, flat=True).distinct())):
            if (clean := scrubbed(value)) != value:
                changed += rows.filter(**{column: value}).update(**{column: clean})
    if changed and schema_editor.connection.vendor == "sqlite":
        # The file's free pages would keep the old values, and every copy of it too.
        schema_editor.execute("VACUUM")
        schema_editor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Migration(migrations.Migration):
    # VACUUM cannot run in a transaction. If this is interrupted, it is safe to run it again.
    atomic = False

    dependencies = [
        ("registry", "0014_steps"),
    ]

    operations = [
        migrations.RunPython(scrub, migrations.RunPython.noop),
    ]
