from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0016_system_from"),
    ]

    operations = [
        migrations.AddField(model, name, models.BigIntegerField(blank=True, null=True))
        for model in ("answer", "judgeverdict")
        for name in ("cache_write_tokens", "hour_cache_write_tokens")
    ]
