from django.db import migrations, models

import registry.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0013_cases_by_enabled"),
    ]

    # A column that may be null and has no default is added without rewriting the table.
    operations = [
        migrations.AddField(
            model_name="answer",
            name="steps",
            field=registry.models.base.OrderedJSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="result",
            name="calls_reported",
            field=models.BooleanField(editable=False, null=True),
        ),
    ]
