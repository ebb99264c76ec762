from django.db import migrations

import registry.models.base


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0006_case_search"),
    ]

    operations = [
        migrations.AddField(
            model_name="apitoken",
            name="groups",
            field=registry.models.base.OrderedJSONField(editable=False, null=True),
        ),
    ]
