from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0015_stored_secrets"),
    ]

    operations = [
        migrations.AddField(
            model_name="promptversion",
            name="system_from",
            field=models.CharField(blank=True, max_length=20, null=True),
        ),
    ]
