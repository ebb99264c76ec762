from typing import Any

from django.db import migrations, models

OPEN = ("QUEUED", "RUNNING", "CANCEL_REQUESTED")
OF_ONE_RUN = ("run", "startedAt", "pushedBy")


def prepare_batches(apps: Any, _: Any) -> None:
    """Leaves the verdicts to the worker. A derived batch gets what its parent came with."""
    batches = apps.get_model("registry", "EvaluationBatch").objects
    ended = batches.exclude(status__in=OPEN)
    ended.update(verdict_state="OLD", is_history=True, ended_at=models.F("completed_at"))
    of_suites: dict[int, Any] = {}
    rows = batches.order_by("pk").values_list("pk", "parent", "origin", "snapshot")
    for pk, parent, origin, snapshot in list(rows):
        if parent in of_suites:
            origin, snapshot = of_suites[parent]
        if origin:
            of_suites[pk] = {k: v for k, v in origin.items() if k not in OF_ONE_RUN}, snapshot
            named = {key: origin[key][:300] for key in ("branch", "commit") if origin.get(key)}
            batches.filter(pk=pk).update(origin=origin, snapshot=snapshot, **named)


class Migration(migrations.Migration):
    dependencies = [("registry", "0026_stored_verdicts")]

    operations = [migrations.RunPython(prepare_batches, migrations.RunPython.noop)]
