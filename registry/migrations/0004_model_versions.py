from typing import Any

from django.db import migrations, models

import registry.models.base


def copy_model_versions(apps: Any, schema_editor: Any) -> None:
    """An answer gets the version of the run that it was asked for, and not of a later retry."""
    runs = apps.get_model("registry", "EvaluationRun").objects.all()
    first = runs.filter(answer=models.OuterRef("pk")).order_by("pk")
    apps.get_model("registry", "Answer").objects.filter(
        pk__in=runs.exclude(detected_model_version=None).values("answer"),
        raw_output__isnull=False,
    ).update(model_version=models.Subquery(first.values("detected_model_version")[:1]))


def _tokens(model_name: str, name: str) -> migrations.AddField:
    return migrations.AddField(model_name, name, models.BigIntegerField(blank=True, null=True))


class Migration(migrations.Migration):
    dependencies = [("registry", "0003_texts")]

    operations = [
        migrations.AddField(
            "answer",
            "before_redaction",
            registry.models.base.OrderedJSONField(blank=True, null=True),
        ),
        migrations.AddField(
            "answer", "model_version", models.CharField(blank=True, max_length=120, null=True)
        ),
        _tokens("answer", "cached_input_tokens"),
        migrations.AddField(
            "judgeverdict", "model_version", models.TextField(blank=True, null=True)
        ),
        _tokens("judgeverdict", "input_tokens"),
        _tokens("judgeverdict", "cached_input_tokens"),
        _tokens("judgeverdict", "output_tokens"),
        migrations.RunPython(copy_model_versions, migrations.RunPython.noop),
    ]
