"""A team's acts on one workflow, through the real services, and what its overview then says.

A prompt names the cases that it gets wrong, so a test knows every answer without asking evalreg.
"""

import json
import re
import secrets
from dataclasses import replace
from html import unescape

import yaml
from django.utils import timezone

from evaluation.engine.engine import EngineOptions
from evaluation.reports.format import load_report
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report_files import ReportFile
from evaluation.suites.plan import plan_suite
from evaluation.suites.running import SuiteRun
from evaluation.suites.sources import Sources
from evaluation.suites.suite import load_suite
from registry.admin.shared.pages import page_of, url
from registry.inbox import events, pushes
from registry.models import EvaluationBatch
from registry.services import baselines, outputs, prune, workflows
from registry.services.queue import worker
from registry.services.verdicts import store_due_verdicts
from tests.factories import BatchFactory, CaseFactory
from tests.model_server import Status
from tests.registry.admin.support import BAD, GOOD, text_of
from tests.registry.api.support import Api

CASES = "abc"
"""An outage takes the last one."""


def prompt(wrong):
    return f"Get wrong: [{wrong}]"


def case(name):
    fields = {"inputPayload": {"message": f"case-{name}"}, "expectedOutput": {"status": "OK"}}
    return {"name": name, **fields}


class Team:
    def __init__(self, browser, model, environment, folder):
        self.browser, self.model = browser, model
        self._options, self._folder, self._reports = EngineOptions(environment, 600), folder, {}
        self.workflow = workflows.create_workflow(name="orders")
        for name in CASES:
            CaseFactory(workflow=self.workflow, **case(name))
        self.outage, model.answer = False, self._answer

    def _answer(self, call):
        (name,) = re.findall(r"case-(\w)", call.prompt)
        if self.outage and name == CASES[-1]:
            return Status(400)
        return BAD if name in re.search(r"Get wrong: \[(\w*)\]", call.prompt)[1] else GOOD

    def start(self, wrong="", **fields):
        version = self.workflow.prompt_versions.filter(version=f"wrong-{wrong}").first()
        version = version or workflows.create_prompt_version(
            workflow=self.workflow, version=f"wrong-{wrong}", prompt_text=prompt(wrong)
        )
        return BatchFactory(workflow=self.workflow, prompt_version=version, **fields)

    def run(self, wrong="", *, outage=False, **fields):
        return self.finish(self.start(wrong, **fields), outage=outage)

    def finish(self, batch, *, outage=False):
        self.outage = outage
        self._give(batch, CASES)
        worker.run_queued_batches()
        self.outage = False
        return self._judged(batch)

    def stop(self, batch, *, after=""):
        """Only a MANUAL batch has answers to the cases of `after` by then."""
        self._give(batch, after)
        self.browser.post(page_of(batch, "cancel"))
        return self._judged(batch)

    def _give(self, batch, names):
        wrong = re.search(r"\[(\w*)\]", batch.prompt_version.prompt_text)[1]
        waiting = batch.runs.filter(provider="MANUAL", status="PENDING", revision__name__in=names)
        given = [
            {"caseName": name, "rawOutput": BAD if name in wrong else GOOD}
            for name in waiting.values_list("revision__name", flat=True)
        ]
        if given:
            outputs.submit_outputs(batch=batch, outputs=given)

    def _judged(self, batch):
        store_due_verdicts()
        return EvaluationBatch.objects.get(pk=batch.pk)

    def press(self, button, batch):
        """Presses retry, rescore or top_up. Gives the new batch, if that made one."""
        newest = EvaluationBatch.objects.latest("pk")
        self.browser.post(page_of(batch, button))
        return EvaluationBatch.objects.filter(pk__gt=newest.pk).first()

    def again(self, button, batch):
        return self.finish(self.press(button, batch))

    def approve(self, batch, name="prod"):
        return baselines.approve_baseline(batch=batch, name=name, author=None, gate="strict")

    def retire(self, approval):
        self.browser.post(page_of(approval, "retire"))

    def prune(self):
        """Removes all that may go, and gives their ids."""
        old = prune.old_batches(finished_before=timezone.now()).removable
        return {batch.pk for batch in old if prune.remove_batch(batch.pk)}

    def push(self, wrong="", *, branch="main", baseline="", only=None, outage=False, **origin):
        """`baseline` names the cases that the repository's baseline gets wrong, if it has one."""
        approved = None if baseline is None else self._report(baseline, None, None, False)
        report = self._report(wrong, baseline, only, outage)
        origin = {"branch": branch, "commit": secrets.token_hex(20)} | origin
        origin = {"run": secrets.token_hex(16), "startedAt": timezone.now().isoformat()} | origin
        report = replace(report, origin=report.origin | {k: v for k, v in origin.items() if v})
        sent = [*pushes.run_events(Sources(report)), *pushes.snapshot_events(approved)]
        body = events.encode(json.loads(json.dumps(sent)))
        reply = Api(base=pushes.PATH).send("POST", "", body, media_type=pushes.MEDIA_TYPE)
        return self._judged(EvaluationBatch(pk=reply.json()["batchId"]))

    def _report(self, *key):
        wrong, baseline, only, outage = key
        if key not in self._reports:
            approved = None if baseline is None else self._report(baseline, None, None, False)
            (folder := self._folder / str(len(self._reports))).mkdir()
            fields = {"name": "orders", "promptText": prompt(wrong), "modelName": "m"}
            path = folder / "suite.yaml"
            path.write_text(yaml.safe_dump(fields | {"cases": [*map(case, CASES)]}))
            suite = load_suite(path)
            suite = replace(suite.only(set(only)), partial_of=len(CASES)) if only else suite
            plan = plan_suite(suite, tool_version="1").compared_with(approved, gate="strict")
            self.outage = outage
            file = ReportFile(folder, "orders")
            finished = SuiteRun(plan, RecordedRuns(), file, self._options, []).run()
            self.outage, self._reports[key] = False, load_report(finished.path)
        return self._reports[key]

    def overview(self):
        return text_of(self.browser.get(url("index")))

    def badges(self, page=None):
        """The word in each branch's badge, in the page's order. The main branch's key is None."""
        html = self.browser.get(page or url("index")).content.decode()
        badge = r'<span class="badge \w+"><span[^>]*>.</span> ([^<]*)'
        main = re.findall(rf'class="standing">\s*<div[^>]*>\s*{badge}', html)
        others = re.findall(rf'class="branch"[^>]*>([^<]*)</a>\s*<span>{badge}', html)
        return dict(zip([None], main, strict=False)) | {unescape(n): word for n, word in others}

    @property
    def main(self):
        return self.badges().get(None)
