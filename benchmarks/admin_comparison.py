"""How long the admin takes to answer with the comparison of two large batches.

    python -m benchmarks.admin_comparison [CASES]

Builds a scratch SQLite registry, then requests each page in this process, through all of Django's
middleware. One case in 15 changes its outcome.
"""

import os
import statistics
import sys
import tempfile
import time

import django

from benchmarks.harness import answer, case, require

REQUESTS = 9


def build(cases: int) -> dict[str, str]:
    """Returns the addresses to time."""
    from evaluation.casefiles import cases_from_records
    from registry.admin.shared.pages import url
    from registry.services import baselines, batches, imports, outputs, workflows

    workflow = workflows.create_workflow(name="Benchmark")
    entries = cases_from_records([case(number) for number in range(cases)], source="benchmark")
    imports.import_cases(workflow=workflow, entries=entries)
    made = []
    for shift in (0, 1):
        prompt = workflows.create_prompt_version(
            workflow=workflow, version=f"v{shift}", prompt_text=f"Answer in {shift + 1} lines."
        )
        batch = batches.create_batch(
            workflow=workflow, prompt_version=prompt, provider="MANUAL", model_name="scripted"
        )
        given = [{"caseName": f"case-{n}", "rawOutput": answer(n + shift)} for n in range(cases)]
        made.append(outputs.submit_outputs(batch=batch, outputs=given))
    old, new = made
    approval = baselines.approve_baseline(batch=old, name="production", author=None)
    return {
        "batch against batch": url("compare", baselineBatchId=old.pk, candidateBatchId=new.pk),
        "batch against baseline": url("compare", baselineId=approval.pk, candidateBatchId=new.pk),
    }


def measure(cases: int) -> None:
    from django.contrib.auth.models import User
    from django.test import Client

    from registry.services.database import migrate

    migrate()
    client = Client()
    client.force_login(User.objects.create_superuser("benchmark"))
    for name, address in build(cases).items():
        seconds = []
        for _ in range(REQUESTS):
            start = time.perf_counter()
            page = client.get(address).content.decode()
            seconds.append(time.perf_counter() - start)
            require(f"All <b>{cases:,}</b>" in page, "the page does not list every case.")
        median = statistics.median(seconds)
        print(f"{name}, {cases:,} cases: median {median:.2f} s, slowest {max(seconds):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)  # away from any .env
        os.environ |= {
            "DJANGO_SETTINGS_MODULE": "config.settings",
            "EVALREG_HOME": home,
            "EVALREG_DATABASE_URL": "",
            "EVALREG_BROKER_URL": "",
        }
        django.setup()
        measure(int(sys.argv[1]) if sys.argv[1:] else 3000)
