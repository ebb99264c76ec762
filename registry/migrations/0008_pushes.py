import django.db.models.deletion
from django.db import migrations, models

import registry.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0007_token_groups"),
    ]

    operations = [
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "digest",
                    models.CharField(help_text="Of all that was sent.", max_length=64, unique=True),
                ),
                ("header", registry.models.base.OrderedJSONField(help_text="Its report's.")),
                (
                    "notes",
                    registry.models.base.OrderedJSONField(
                        help_text="What a comparison must say about its results."
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="evaluationbatch",
            name="origin",
            field=registry.models.base.OrderedJSONField(
                editable=False,
                help_text="Its report's commit and branch, and who pushed it.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="evaluationbatch",
            name="run_key",
            field=models.CharField(
                db_index=True,
                editable=False,
                help_text="Its report's run id.",
                max_length=64,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="evaluationbatch",
            name="suite_checks",
            field=registry.models.base.OrderedJSONField(
                editable=False,
                help_text="The checks that its suite added to every case.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="evaluationbatch",
            name="snapshot",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="batches",
                to="registry.snapshot",
            ),
        ),
        migrations.CreateModel(
            name="SnapshotCase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=150)),
                (
                    "line",
                    registry.models.base.OrderedJSONField(
                        help_text="The case's line in the report."
                    ),
                ),
                (
                    "runs",
                    registry.models.base.OrderedJSONField(
                        help_text="Its lines in the answers file, if there was one."
                    ),
                ),
                (
                    "snapshot",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cases",
                        to="registry.snapshot",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("snapshot", "name"), name="unique_snapshot_case"
                    )
                ],
            },
        ),
    ]
