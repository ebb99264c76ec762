from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import registry.models.base


def allow_for_chance(apps: Any, schema_editor: Any) -> None:
    baselines = apps.get_model("registry", "Baseline").objects
    baselines.filter(batch__repeats__gt=1).update(gate="significant")


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0005_tools_and_metrics"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="baseline",
            name="alpha",
            field=models.FloatField(
                default=0.05, help_text="The significant gate's rate of false alarms."
            ),
        ),
        migrations.AddField(
            model_name="baseline",
            name="gate",
            field=models.CharField(
                choices=[("strict", "Strict"), ("significant", "Significant")],
                default="strict",
                help_text="The gate that the admin holds candidates to.",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="baseline",
            name="retired_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="baseline",
            name="retired_by",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="evaluationbatch",
            name="failing_calls",
            field=registry.models.base.OrderedJSONField(
                editable=False,
                help_text="Its worker's failed calls that await another try.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="evaluationbatch",
            name="gated_writes",
            field=models.BigIntegerField(
                default=0,
                editable=False,
                help_text="Grows with each result that a report would hold.",
            ),
        ),
        migrations.AddIndex(
            model_name="evaluationrun",
            index=models.Index(
                condition=models.Q(("result__gt", models.F("checks_result"))),
                fields=["batch", "status"],
                name="runs_reviewed",
            ),
        ),
        migrations.RunPython(allow_for_chance, migrations.RunPython.noop),
    ]
