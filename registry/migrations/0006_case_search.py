from typing import Any

from django.db import migrations, models

import registry.models.base
from evaluation.cases.case import Case
from registry.models.cases import SEARCH_FIELDS, search_fields
from registry.queries.paging import pages


def index_cases(apps: Any, schema_editor: Any) -> None:
    cases = apps.get_model("registry", "EvaluationCase").objects
    for page in pages(cases.select_related("revision"), size=200):
        for case in page:
            definition = Case.stored(case.name, case.revision.content)
            vars(case).update(search_fields(definition, case.task_type))
        cases.bulk_create(
            page, update_conflicts=True, unique_fields=["id"], update_fields=SEARCH_FIELDS
        )


class Migration(migrations.Migration):
    dependencies = [("registry", "0005_tools_and_metrics")]

    operations = [
        migrations.AddField(
            "evaluationcase", "tag_text", models.TextField(default="", editable=False)
        ),
        migrations.AddField(
            "evaluationcase", "has_long_value", models.BooleanField(default=False, editable=False)
        ),
        migrations.AddField(
            "evaluationcase", "search_text", models.TextField(default="", editable=False)
        ),
        migrations.AddField(
            "workflow",
            "import_choices",
            registry.models.base.OrderedJSONField(
                editable=False,
                help_text="What was chosen for each header in earlier imports.",
                null=True,
            ),
        ),
        migrations.RunPython(index_cases, migrations.RunPython.noop),
    ]
