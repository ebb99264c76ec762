"""A small registry to look at, and a reader of pages that sees what a browser would."""

import json
import re
from html import unescape
from html.parser import HTMLParser
from urllib.parse import urljoin

from django.contrib.auth.models import User

from registry.admin import site
from registry.admin.shared.pages import page_of, url
from registry.models import Worker
from registry.services import accounts, baselines, cases, outputs, reviews, runs
from registry.services.queue import worker
from registry.services.verdicts import store_due_verdicts
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory, WorkflowFactory

GOOD = json.dumps({"status": "OK", "reply": "It arrives on Monday."})
BAD = json.dumps({"status": "LOST", "reply": "We promise a refund."})


def answered(workflow, answers, **fields):
    """A finished batch with these outputs, in the order of the workflow's cases."""
    batch = BatchFactory(workflow=workflow, provider="MANUAL", **fields)
    ids = workflow.cases.order_by("pk").values_list("pk", flat=True)
    slots = [pk for pk in ids for _ in range(batch.repeats)]
    given = [{"evaluationCaseId": pk, "rawOutput": a} for pk, a in zip(slots, answers, strict=True)]
    return outputs.submit_outputs(batch=batch, outputs=given)


class Scene:
    """Two batches over three cases: the first holds, the second improves, the third regresses."""

    def __init__(self):
        self.workflow = WorkflowFactory()
        self.cases = [
            CaseFactory(
                workflow=self.workflow,
                name=name,
                requiredFacts=["monday"],
                forbiddenClaims=["refund"],
            )
            for name in ("steady", "mended", "broken")
        ]
        self.v1, self.v2 = (
            PromptVersionFactory(workflow=self.workflow, version=version, prompt_text=text)
            for version, text in (("full", "Answer fully."), ("brief", "Answer briefly."))
        )
        self.old = answered(self.workflow, [GOOD, BAD, GOOD], prompt_version=self.v1)
        self.new = answered(
            self.workflow, [GOOD, GOOD, BAD], prompt_version=self.v2, temperature=0.7
        )
        self.regressed = self.new.runs.get(status="FAILED")
        self.pair = {"baselineBatchId": self.old.pk, "candidateBatchId": self.new.pk}
        self.comparison = url("compare", **self.pair)


def crowd(text, size):
    """Rows of every model, with `text` in everything that a user writes. Returns every address."""
    author = User.objects.create_user(f"{text}{size}")
    accounts.create_token(username=author.username)
    worker.beat()
    Worker.objects.create(name=f"{text}{size}", seen_at=author.date_joined)
    for number in range(size):
        workflow = WorkflowFactory(name=f"{text} {size} {number}", description=text)
        made = [
            CaseFactory(
                workflow=workflow,
                name=f"{text} {index}",
                taskType=text,
                inputPayload={text: text, "items": [text], "context": f"{index} {text} " * 200},
                expectedOutput={text: text},
                requiredFacts=[text],
                forbiddenClaims=[f"no {text}"],
            )
            for index in range(size + 1)
        ]
        good, bad = (
            json.dumps({text: said, "items": {text: [said]}}) for said in (text, f"no {text}")
        )
        for index in range(size):
            prompt = PromptVersionFactory(
                workflow=workflow,
                version=f"{text}{index}",
                prompt_text=text * (index + 1),
                change_notes=text,
            )
            settings = {"prompt_version": prompt, "model_name": text, "repeats": size}
            old = answered(workflow, [good] * len(made) * size, **settings)
            approval = baselines.approve_baseline(
                batch=old, name=f"b{index}", author=author, note=text
            )
        settings |= {"run_config": {text: text}, "model_version": text}
        new = answered(workflow, [bad] * (len(made) * size - 1) + [text], **settings)
        run = new.runs.order_by("pk").first()
        for _ in range(size):
            reviews.record_result(
                run=run,
                author=author,
                passed=False,
                score=1,
                failure_reasons=[text],
                reviewer_notes=text,
            )
            cases.update_case(case=made[0], fields={"requiredFacts": [text, f"{text}{_}"]})
            runs.create_run(
                workflow=workflow,
                evaluation_case=made[0],
                prompt_version=prompt,
                provider="MANUAL",
                model_name=text,
            )
        manual = BatchFactory(workflow=workflow, provider="MANUAL", **settings)

    store_due_verdicts()
    pairs = [
        {"baselineBatchId": old.pk, "candidateBatchId": new.pk},
        {"baselineId": approval.pk, "candidateBatchId": new.pk},
        {"baselineBatchId": old.pk, "candidateBatchId": manual.pk},
    ]
    inside = {"workflowId": workflow.pk}
    rows = (workflow, prompt, made[0], made[0].current, new, manual, run, run.answer, approval)
    return [
        *(url("index"), url("review"), url("compare"), url("compare", **inside)),
        *(url("standing", workflow.pk), *(url("compare", **pair) for pair in pairs)),
        *(url("compare_case", case.pk, **pair) for pair in pairs for case in (made[0], made[-1])),
        *(url(f"{m._meta.app_label}_{m._meta.model_name}_changelist") for m in site._registry),
        *(page_of(row) for row in (*rows, run.results.last(), author)),
        *(page_of(row, "edit") for row in (workflow, prompt)),
        page_of(made[0], "edit", runId=run.pk),
        page_of(new, "approve"),
        page_of(workflow, "trend"),
        page_of(approval, "retire"),
        url("side_by_side", batchId=[old.pk, new.pk]),
        page_of(new, "progress"),
        page_of(run, queue="regressions", **pairs[0]),
        page_of(run, queue="failures", **inside),
        page_of(manual.runs.first(), queue="pending", **inside),
        url("registry_workflow_add"),
        url("registry_evaluationcase_import", **inside),
        url("registry_evaluationrun_start", caseId=made[0].pk),
        *(url(f"registry_{name}_add", **inside) for name in ("promptversion", "evaluationcase")),
        url("registry_evaluationbatch_add", **inside, **{"from": new.pk}),
    ]


def text_of(response):
    """What the page says, with no markup and with single spaces."""
    html = response.content.decode()
    html = re.sub(r"</?(mark|ins|del|b)\b[^>]*>", "", html)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", html)).split())


def overview(client):
    """The only workflow's main branch and the overview's text, once a worker has caught up."""
    store_due_verdicts()
    page = client.get(url("index"))
    return page.context["summaries"][0].main, text_of(page)


class Form(HTMLParser):
    """What a browser would send for the page's form that has the control `having`."""

    def __init__(self, response, having):
        super().__init__()
        self._forms, self._textarea, self._select = [], None, None
        self.feed(re.sub(r"(?s)<template.*?</template>", "", response.content.decode()))
        action, self.values = next(form for form in self._forms if having in form[1])
        self.address = urljoin(response.wsgi_request.get_full_path(), action)
        self._client = response.client

    def send(self, **typed):
        return self._client.post(self.address, self.values | typed, follow=True)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._forms.append((given.get("action", ""), {}))
        elif tag == "textarea":
            self._textarea = given["name"]
        elif tag == "select":
            self._select = given["name"]
        elif tag == "option":
            if "selected" in given or self._select not in self._forms[-1][1]:
                self._forms[-1][1][self._select] = given["value"]
        elif tag == "input" and "name" in given:
            if given["type"] not in ("checkbox", "radio"):
                self._forms[-1][1][given["name"]] = given.get("value", "")
            elif "checked" in given:
                self._forms[-1][1][given["name"]] = given.get("value", "on")

    def handle_data(self, data):
        if self._textarea:
            self._forms[-1][1][self._textarea] = re.sub(r"\r?\n", "\r\n", data[1:])
            self._textarea = None
