import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import registry.models.base
import registry.models.experiments


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "__first__"),
    ]

    operations = [
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=300, unique=True)),
                ("seen_at", models.DateTimeField()),
                ("stopped", models.BooleanField(default=False)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Answer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rendered_prompt", models.TextField(blank=True, null=True)),
                ("raw_output", models.TextField(blank=True, null=True)),
                ("cut_off", models.BooleanField(default=False)),
                ("refused", models.BooleanField(default=False)),
                ("error", models.TextField(blank=True, null=True)),
                ("latency_ms", models.BigIntegerField(blank=True, null=True)),
                ("input_tokens", models.BigIntegerField(blank=True, null=True)),
                ("output_tokens", models.BigIntegerField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ApiToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "prefix",
                    models.CharField(
                        help_text="Enough of the token to recognise it.", max_length=16
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "API token",
            },
        ),
        migrations.CreateModel(
            name="Workflow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("name", models.CharField(max_length=120)),
                ("name_key", models.TextField(editable=False, unique=True)),
                ("description", models.CharField(blank=True, max_length=1000, null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[("ACTIVE", "Active"), ("ARCHIVED", "Archived")],
                        default="ACTIVE",
                        max_length=20,
                    ),
                ),
            ],
            options={
                "permissions": [
                    ("read", "Can read the registry"),
                    ("edit", "Can write and run"),
                    ("review", "Can record results"),
                    ("approve", "Can approve baselines"),
                ],
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="EvaluationCase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("name", models.CharField(max_length=150)),
                ("name_key", models.TextField(editable=False)),
                ("task_type", models.CharField(max_length=80)),
                ("enabled", models.BooleanField(default=True)),
                (
                    "follows_suite",
                    models.BooleanField(
                        default=False,
                        editable=False,
                        help_text="Written by a suite and not edited since, so the suite may update it.",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cases",
                        to="registry.workflow",
                    ),
                ),
            ],
            options={
                "verbose_name": "case",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workflow", "name_key"), name="unique_case_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="CaseRevision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=150)),
                (
                    "content",
                    registry.models.base.OrderedJSONField(
                        help_text="The input and the checks, under the API's field names."
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("input_digest", models.CharField(max_length=16)),
                ("checks_digest", models.CharField(max_length=16)),
                ("needs_judge", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "case",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="revisions",
                        to="registry.evaluationcase",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(fields=("case", "digest"), name="unique_revision")
                ],
            },
        ),
        migrations.AddField(
            model_name="evaluationcase",
            name="revision",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="registry.caserevision",
            ),
        ),
        migrations.CreateModel(
            name="PromptVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("version", models.CharField(max_length=50)),
                ("version_key", models.TextField(editable=False)),
                ("prompt_text", models.TextField()),
                (
                    "prompt_mode",
                    models.CharField(
                        choices=[("CONTROLLED", "Controlled"), ("TEMPLATE", "Template")],
                        default="CONTROLLED",
                        help_text="CONTROLLED frames the text and the input. TEMPLATE only fills {{fields}}.",
                        max_length=20,
                    ),
                ),
                ("system_prompt", models.TextField(blank=True, null=True)),
                (
                    "output_format",
                    models.CharField(
                        choices=[("JSON", "JSON"), ("TEXT", "TEXT")], default="JSON", max_length=20
                    ),
                ),
                ("change_notes", models.CharField(blank=True, max_length=1000, null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("DRAFT", "Draft"),
                            ("ACTIVE", "Active"),
                            ("DEPRECATED", "Deprecated"),
                        ],
                        default="DRAFT",
                        max_length=20,
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="prompt_versions",
                        to="registry.workflow",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workflow", "version_key"), name="unique_version"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="EvaluationBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("lease_token", models.CharField(editable=False, max_length=32, null=True)),
                ("lease_expires_at", models.DateTimeField(editable=False, null=True)),
                (
                    "provider",
                    models.CharField(
                        choices=registry.models.experiments.provider_choices,
                        default="OLLAMA",
                        max_length=30,
                    ),
                ),
                ("model_name", models.CharField(max_length=120)),
                ("model_version", models.CharField(blank=True, max_length=120, null=True)),
                (
                    "detected_model_version",
                    models.CharField(editable=False, max_length=120, null=True),
                ),
                (
                    "endpoint",
                    models.CharField(
                        blank=True,
                        help_text="The name of an endpoint in the server's environment.",
                        max_length=64,
                        null=True,
                    ),
                ),
                (
                    "temperature",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2),
                        ],
                    ),
                ),
                ("run_config", registry.models.base.OrderedJSONField(blank=True, null=True)),
                (
                    "judge",
                    registry.models.base.OrderedJSONField(
                        blank=True,
                        help_text="The provider and modelName that decide judge checks.",
                        null=True,
                    ),
                ),
                ("started_at", models.DateTimeField(editable=False, null=True)),
                ("completed_at", models.DateTimeField(editable=False, null=True)),
                (
                    "concurrency",
                    models.PositiveSmallIntegerField(
                        default=1,
                        help_text="Model calls at a time.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(64),
                        ],
                    ),
                ),
                (
                    "repeats",
                    models.PositiveSmallIntegerField(
                        default=1,
                        help_text="Runs of each case.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(50),
                        ],
                    ),
                ),
                (
                    "pricing",
                    registry.models.base.OrderedJSONField(
                        blank=True,
                        help_text="inputPerMillion and outputPerMillion, in your currency.",
                        null=True,
                    ),
                ),
                (
                    "usage",
                    registry.models.base.OrderedJSONField(
                        editable=False,
                        help_text="Tokens, latency and cost, once the batch has ended.",
                        null=True,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("QUEUED", "Queued"),
                            ("RUNNING", "Running"),
                            ("CANCEL_REQUESTED", "Cancel Requested"),
                            ("COMPLETED", "Completed"),
                            ("COMPLETED_WITH_FAILURES", "Completed With Failures"),
                            ("CANCELLED", "Cancelled"),
                            ("ERROR", "Error"),
                        ],
                        db_index=True,
                        default="QUEUED",
                        editable=False,
                        max_length=30,
                    ),
                ),
                (
                    "runner",
                    models.CharField(
                        choices=[
                            ("WORKER", "Worker"),
                            ("COMMAND", "Command"),
                            ("NOBODY", "Nobody"),
                        ],
                        default="WORKER",
                        editable=False,
                        max_length=10,
                    ),
                ),
                ("rubric_version", models.CharField(editable=False, max_length=16)),
                ("ruleset_version", models.CharField(editable=False, max_length=20)),
                ("total_runs", models.IntegerField(default=0, editable=False)),
                ("passed_runs", models.IntegerField(default=0, editable=False)),
                ("failed_runs", models.IntegerField(default=0, editable=False)),
                ("errored_runs", models.IntegerField(default=0, editable=False)),
                ("score_sum", models.BigIntegerField(default=0, editable=False)),
                (
                    "failure_reasons",
                    registry.models.base.OrderedJSONField(default=list, editable=False),
                ),
                ("cancel_requested_at", models.DateTimeField(editable=False, null=True)),
                (
                    "takeovers",
                    models.IntegerField(
                        default=0,
                        editable=False,
                        help_text="Holders that died since the last stored answer.",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        editable=False,
                        help_text="The batch that this one retries or rescores.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="children",
                        to="registry.evaluationbatch",
                    ),
                ),
                (
                    "prompt_version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="registry.promptversion"
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="registry.workflow"
                    ),
                ),
            ],
            options={
                "verbose_name": "batch",
                "verbose_name_plural": "batches",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="BatchCase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.caserevision",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cases",
                        to="registry.evaluationbatch",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [models.Index(fields=["batch", "id"], name="batch_cases_in_order")],
            },
        ),
        migrations.CreateModel(
            name="Baseline",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("name", models.CharField(max_length=100)),
                ("note", models.CharField(blank=True, max_length=2000, null=True)),
                ("last_result_id", models.BigIntegerField(editable=False)),
                ("totals", registry.models.base.OrderedJSONField(editable=False)),
                (
                    "approved_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="baselines",
                        to="registry.evaluationbatch",
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="baselines",
                        to="registry.workflow",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="EvaluationRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                ("lease_token", models.CharField(editable=False, max_length=32, null=True)),
                ("lease_expires_at", models.DateTimeField(editable=False, null=True)),
                (
                    "provider",
                    models.CharField(
                        choices=registry.models.experiments.provider_choices,
                        default="OLLAMA",
                        max_length=30,
                    ),
                ),
                ("model_name", models.CharField(max_length=120)),
                ("model_version", models.CharField(blank=True, max_length=120, null=True)),
                (
                    "detected_model_version",
                    models.CharField(editable=False, max_length=120, null=True),
                ),
                (
                    "endpoint",
                    models.CharField(
                        blank=True,
                        help_text="The name of an endpoint in the server's environment.",
                        max_length=64,
                        null=True,
                    ),
                ),
                (
                    "temperature",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(2),
                        ],
                    ),
                ),
                ("run_config", registry.models.base.OrderedJSONField(blank=True, null=True)),
                (
                    "judge",
                    registry.models.base.OrderedJSONField(
                        blank=True,
                        help_text="The provider and modelName that decide judge checks.",
                        null=True,
                    ),
                ),
                ("started_at", models.DateTimeField(editable=False, null=True)),
                ("completed_at", models.DateTimeField(editable=False, null=True)),
                ("repeat", models.PositiveSmallIntegerField(default=0, editable=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("PENDING", "Pending"),
                            ("RUNNING", "Running"),
                            ("OUTPUT_CAPTURED", "Output Captured"),
                            ("PASSED", "Passed"),
                            ("FAILED", "Failed"),
                            ("ERROR", "Error"),
                        ],
                        default="PENDING",
                        editable=False,
                        max_length=20,
                    ),
                ),
                (
                    "answer",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.answer",
                    ),
                ),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="registry.evaluationbatch",
                    ),
                ),
                (
                    "evaluation_case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="registry.evaluationcase",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.caserevision",
                    ),
                ),
                (
                    "prompt_version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="registry.promptversion"
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="registry.workflow"
                    ),
                ),
            ],
            options={
                "verbose_name": "run",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["batch", "id"], name="runs_in_order"),
                    models.Index(fields=["batch", "status", "id"], name="runs_by_status"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("batch", "revision", "repeat"), name="one_run_a_slot"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[("CHECKS", "Checks"), ("REVIEWER", "Reviewer")], max_length=10
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("PENDING", "Pending"),
                            ("RUNNING", "Running"),
                            ("OUTPUT_CAPTURED", "Output Captured"),
                            ("PASSED", "Passed"),
                            ("FAILED", "Failed"),
                            ("ERROR", "Error"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "score",
                    models.DecimalField(
                        decimal_places=2,
                        max_digits=5,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                (
                    "confidence",
                    models.DecimalField(
                        blank=True,
                        decimal_places=2,
                        max_digits=5,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                ("critical_failure", models.BooleanField(default=False)),
                ("parsed_output", registry.models.base.OrderedJSONField(blank=True, null=True)),
                ("failure_reasons", registry.models.base.OrderedJSONField(default=list)),
                ("check_results", registry.models.base.OrderedJSONField(default=list)),
                ("reviewer_notes", models.CharField(blank=True, max_length=2000, null=True)),
                ("ruleset_version", models.CharField(max_length=20)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "answer",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.answer",
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="results",
                        to="registry.evaluationrun",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="evaluationrun",
            name="checks_result",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="registry.result",
            ),
        ),
        migrations.AddField(
            model_name="evaluationrun",
            name="result",
            field=models.ForeignKey(
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="registry.result",
            ),
        ),
        migrations.CreateModel(
            name="JudgeVerdict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("judge_version", models.CharField(max_length=64)),
                ("question_key", models.CharField(max_length=16)),
                ("holds", models.BooleanField(null=True)),
                ("reason", models.TextField(blank=True, null=True)),
                ("error", models.TextField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "answer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="verdicts",
                        to="registry.answer",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.evaluationrun",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
