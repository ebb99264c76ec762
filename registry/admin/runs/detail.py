"""A run's page, which is also where a reviewer records its result."""

from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase

from registry.admin.review.queues import Queue
from registry.admin.shared.forms import Lines, ServiceForm, Text
from registry.admin.shared.links import page_of
from registry.admin.shared.outputs import shown_output
from registry.admin.shared.pages import FormPage
from registry.models import MANUAL, EvaluationRun, Result, ResultSource, RunStatus
from registry.services import reviews
from registry.services.accounts import Right


class ReviewForm(ServiceForm):
    passed = forms.TypedChoiceField(
        label="Result",
        choices=[("pass", "Pass"), ("fail", "Fail")],
        coerce=lambda choice: choice == "pass",
        widget=forms.RadioSelect,
        error_messages={"required": "Choose Pass or Fail."},
    )
    score = forms.DecimalField(min_value=0, max_value=100)
    confidence = forms.DecimalField(min_value=0, max_value=100, required=False)
    failure_reasons = Lines(label="Reasons, one to a line", rows=4)
    reviewer_notes = Text(label="Notes", required=False, empty_value=None)
    raw_output = Text(
        label="Paste the output", rows=7, code=True, required=False, strip=False, empty_value=None
    )
    seen_result_id = forms.IntegerField(widget=forms.HiddenInput, required=False)
    # The reasons that the form was filled with, to tell them from the reviewer's own.
    suggested = Lines()

    def own_reasons(self) -> list[str]:
        typed, suggested = (self.cleaned_data.get(n, []) for n in ("failure_reasons", "suggested"))
        return [reason for reason in typed if reason not in suggested]


def _prefill_from(result: Result | None) -> dict[str, Any]:
    """The form's initial values, so that a reviewer who agrees only has to save."""
    if result is None or result.status == RunStatus.ERROR:
        return {}
    return {
        "passed": "pass" if result.passed else "fail",
        "score": f"{result.score.normalize():f}",
        "failure_reasons": result.failure_reasons,
        "suggested": result.failure_reasons,
    }


class RunPage(FormPage):
    template = "registry/run/page.html"
    right = Right.READ
    right_to_write = Right.REVIEW
    form_class = ReviewForm
    rows = EvaluationRun.objects.select_related(
        *("workflow", "prompt_version", "evaluation_case", "revision", "batch"),
        *("answer", "result__answer", "checks_result"),
    )

    @cached_property
    def queue(self) -> Queue | None:
        return Queue.from_request(self.request)

    def context(self) -> dict[str, Any]:
        run, queue = self.row, self.queue
        if run.result:
            run.result.run = run
        reviewed = run.result and run.result.source == ResultSource.REVIEWER
        return {
            "title": run.revision.name,
            "section": "review" if queue else "evaluationrun",
            "workflow": run.workflow,
            "run": run,
            "output": run.result and shown_output(run.result),
            "answered": run.answer and run.answer.raw_output is not None,
            "executable": not (run.batch_id or run.provider == MANUAL or reviewed),
            "history": run.results.select_related("author").order_by("-pk"),
            "queue": queue,
            "next": queue and queue.after(run.pk),
            "previous": queue and queue.before(run.pk),
        }

    def form_options(self) -> dict[str, Any]:
        return {"initial": _prefill_from(self.row.result) | {"seen_result_id": self.row.result_id}}

    def post(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        return self._try_output() if "try" in request.POST else super().post(request)

    def save(self, form: ReviewForm) -> str | HttpResponseBase:
        author: Any = self.request.user
        queue = self.queue  # a bad address is refused before anything is stored
        del form.cleaned_data["suggested"]
        try:
            result = reviews.record_result(run=self.row, author=author, **form.cleaned_data)
        except reviews.Superseded as conflict:
            return self._show_conflict(conflict)
        saved = f"Saved run {self.row.pk} as {result.status.lower()}."
        if queue is None:
            messages.success(self.request, saved)
            return page_of(self.row)
        following = queue.after(self.row.pk)
        messages.success(self.request, saved if following else f"{saved} That was the last one.")
        return following or queue.origin

    def _show_conflict(self, conflict: reviews.Superseded) -> HttpResponseBase:
        """Shows the newer result and keeps what was typed, so that saving again succeeds."""
        del self.row
        typed = self.request.POST.copy()
        typed["seen_result_id"] = self.row.result_id or ""
        form = ReviewForm(typed)
        form.add_error(
            None,
            f"{conflict} Yours is not saved, and what you typed is kept. "
            "Read the history, then save again to put yours on top.",
        )
        return self.show(form=form)

    def _try_output(self) -> HttpResponseBase:
        typed = self.request.POST.dict()
        form = ReviewForm(self.request.POST)
        form.is_valid()
        if (raw_output := form.cleaned_data.get("raw_output")) is None:
            faults = form.errors.get("raw_output") or ["Paste an output to score."]
            messages.error(self.request, str(faults[0]))
            return self.show(form=ReviewForm(initial=typed))
        trial = reviews.try_output(run=self.row, raw_output=raw_output)
        # When the checks cannot decide, clear the Pass or Fail left by the previous output.
        prefill = _prefill_from(trial) or {"passed": None, "score": None, "suggested": []}
        prefill["failure_reasons"] = [*prefill["suggested"], *form.own_reasons()]
        form = ReviewForm(initial=typed | prefill)
        return self.show(form=form, trial=trial, output=shown_output(trial))
