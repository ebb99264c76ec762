from django.conf import settings
from django.db import migrations, models

import registry.models.texts


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0002_journals"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="judgeverdict", options={"default_permissions": (), "verbose_name": "judgement"}
        ),
        migrations.CreateModel(
            name="Text",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("content", models.TextField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        # The columns stay as they are, but SQLite would copy both tables.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="answer",
                    name="rendered_prompt",
                    field=registry.models.texts.SharedTextField(blank=True, null=True),
                ),
                migrations.AlterField(
                    model_name="caserevision",
                    name="content",
                    field=registry.models.texts.SharedJSONField(
                        help_text="The input and the checks, under the API's field names."
                    ),
                ),
            ]
        ),
        migrations.AddIndex(
            model_name="evaluationrun",
            index=models.Index(fields=["answer"], name="runs_by_answer"),
        ),
        migrations.AddIndex(
            model_name="evaluationrun",
            index=models.Index(fields=["result"], name="runs_by_result"),
        ),
        migrations.AddIndex(
            model_name="evaluationrun",
            index=models.Index(fields=["checks_result"], name="runs_by_checks_result"),
        ),
        migrations.AddIndex(
            model_name="judgeverdict",
            index=models.Index(fields=["run"], name="judgements_by_run"),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(fields=["answer"], name="results_by_answer"),
        ),
        migrations.AddField(
            model_name="answer",
            name="texts",
            field=models.ManyToManyField(
                editable=False, related_name="answers", to="registry.text"
            ),
        ),
        migrations.AddField(
            model_name="caserevision",
            name="texts",
            field=models.ManyToManyField(
                editable=False, related_name="revisions", to="registry.text"
            ),
        ),
    ]
