import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="evaluationbatch",
            name="journal",
            field=models.CharField(
                editable=False,
                help_text="The name of the journal that a command's batch is ingested from.",
                max_length=100,
                null=True,
                unique=True,
            ),
        ),
        migrations.AddField(
            model_name="evaluationbatch",
            name="journal_offset",
            field=models.BigIntegerField(
                default=0, editable=False, help_text="How many bytes of the journal are ingested."
            ),
        ),
        # The column stays as it is, so SQLite need not copy the table.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="result",
                    name="created_at",
                    field=models.DateTimeField(default=django.utils.timezone.now, editable=False),
                )
            ]
        ),
    ]
