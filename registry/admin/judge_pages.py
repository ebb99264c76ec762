"""How a workflow's judge agrees with people, and the queue in which they label its answers."""

from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponseBase, HttpResponseRedirect

from evaluation.calibration.labels import GivenIn, Labels, read_labels
from evaluation.common.phrases import percent
from evaluation.rendering import calibration as rendering
from registry.admin.shared.answers import Output, shown_output
from registry.admin.shared.forms import PassOrFail, ServiceForm, Text
from registry.admin.shared.pages import FormPage, get_row, page_of, row_from_query
from registry.models import EvaluationBatch, EvaluationRun, Result, ResultSource, Workflow
from registry.queries.calibration import Calibrating
from registry.queries.labels import judged_batches, population_of, reviews_of
from registry.services import reviews
from registry.services.accounts import Right
from registry.services.queue.judge_requests import request_judging


class _OfAJudgedBatch(FormPage):
    right = Right.READ
    rows = Workflow.objects.all()

    @cached_property
    def batch(self) -> EvaluationBatch | None:
        batches = judged_batches(self.row)
        return row_from_query(self.request, "batchId", batches) or batches.first()


class LabelsForm(ServiceForm):
    file = forms.FileField(
        label="Labels file",
        required=False,
        help_text="JSON Lines, JSON or a table, with a caseName, passed and perhaps a rawOutput "
        "for each answer. The labels are counted with the reviews, and are not stored.",
    )


class JudgePage(_OfAJudgedBatch):
    template = "registry/judge/page.html"
    title = "Judge and reviewers"
    section = "overview"
    form_class = LabelsForm
    labels: Labels | None = None

    @cached_property
    def calibrating(self) -> Calibrating:
        return Calibrating(self.row, self.batch)

    def save(self, form: LabelsForm) -> str | HttpResponseBase:
        if upload := form.cleaned_data["file"]:
            labels = read_labels(upload.file, filename=upload.name)
            self.calibrating, self.labels = Calibrating(self.row, self.batch, labels), labels
        request_judging(self.calibrating, retry=True)
        return self.show(form=LabelsForm()) if upload else self.request.get_full_path()

    def context(self) -> dict[str, Any]:
        calibrating = self.calibrating
        found = calibrating.calibration
        today, rates = found.today, found.rates
        wordings = [(today, next(iter(found.earlier), None)), *((e, today) for e in found.earlier)]
        # A file is gone by the next page, so its disagreements are all on one.
        page = self.paged(found.disagreements, 1000 if self.labels else 50)
        return {
            "workflow": self.row,
            "batch": self.batch,
            "found": found,
            "file": self.labels,
            "headline": rendering.headline(today),
            "wordings": [
                (each, rendering.own_criteria(each, other), rendering.figure_cells(each).values())
                for each, other in wordings
                if each.labelled
            ],
            "label_notes": list(rendering.label_notes(found)),
            "rate_notes": list(rendering.rate_notes(found)),
            "rates": rates and rendering.rate_cells(rates),
            "strata": [
                (
                    rendering.STRATA[each.stratum],
                    each,
                    each.labelled and percent(each.passed / each.labelled),
                )
                for each in (rates.tallies if rates else ())
            ],
            "to_ask": len(calibrating.to_ask(retry=True)),
            "judging": calibrating.is_judging,
            "page": page,
            "disagreements": [
                (each, calibrating.origin_of(each.key), self._review_behind(each.key))
                for each in page
            ],
        }

    def _review_behind(self, key: str) -> Any:
        is_a_review = self.calibrating.placed.answers[key].label.given_in
        return self.calibrating.reviews.get(key) if is_a_review else None


class LabelForm(ServiceForm):
    run = forms.IntegerField(widget=forms.HiddenInput)
    passed = PassOrFail()
    reviewer_notes = Text(label="Notes", required=False, empty_value=None)


class RandomQueue(_OfAJudgedBatch):
    """The page is given no result, so that nothing on it can tell what the judge said."""

    template = "registry/judge/queue.html"
    section = "review"
    right = right_to_write = Right.REVIEW
    form_class = LabelForm

    @cached_property
    def drawn(self) -> set[str]:
        return {each.key for each in reviews_of(self.row) if each.label.given_in is GivenIn.QUEUE}

    @cached_property
    def run(self) -> EvaluationRun | None:
        """The run that the form is about, one that is being amended, or else the next."""
        if self.batch is None:
            raise Http404("No batch with a judge has completed yet.")
        pk = self.request.POST.get("run") or self.request.GET.get("runId")
        if not pk and (member := population_of(self.batch).next_to_label(self.drawn)):
            pk = member.record
        answered = self.batch.runs.filter(checks_result__answer__raw_output__isnull=False)
        return get_row(answered.select_related("revision", "checks_result"), pk) if pk else None

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        if self.run:
            return super().get(request)
        messages.success(request, "Every answer that the queue draws has a label.")
        return HttpResponseRedirect(self._address("agreement"))

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"run": self.run and self.run.pk}}

    def context(self) -> dict[str, Any]:
        if not (self.run and self.run.checks_result):
            raise Http404("Every answer that the queue draws has a label.")
        saved = row_from_query(self.request, "saved", EvaluationRun.objects.all())
        return {
            "title": self.run.revision.name,
            "workflow": self.row,
            "batch": self.batch,
            "definition": self.run.revision.definition,
            "output": unscored_output(self.run.checks_result),
            "count": len(self.drawn),
            "previous": saved and self._address("label", runId=saved.pk),
            "origin": self._address("agreement"),
        }

    def save(self, form: LabelForm) -> str:
        assert self.run is not None
        passed, notes = form.cleaned_data["passed"], form.cleaned_data["reviewer_notes"]
        reviews.record_result(
            run=self.run,
            author=self.request.user,
            passed=passed,
            score=100 if passed else 0,
            reviewer_notes=notes,
            drawn=True,
        )
        return self._address("label", saved=self.run.pk)

    def _address(self, page: str, **query: Any) -> str:
        return page_of(self.row, page, batchId=self.batch and self.batch.pk, **query)


def unscored_output(result: Result) -> Output:
    """The result's answer, with none of the marks that its checks would give it."""
    bare = Result(run=result.run, answer=result.answer, parsed_output=result.parsed_output)
    bare.source = ResultSource.CHECKS
    return shown_output(bare)
