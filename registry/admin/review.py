"""A run's page, on which a reviewer reads its answer and gives a result."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponseBase
from django.utils.html import format_html

from evaluation.checks.judge import Judgement
from evaluation.common.digests import digest
from evaluation.common.errors import InvalidInput
from evaluation.experiments.prompt import Rendered
from registry.admin.queues import Queue
from registry.admin.shared.answers import shown_output
from registry.admin.shared.forms import Lines, PassOrFail, ServiceForm, Text
from registry.admin.shared.pages import FormPage, page_of, row_from_query
from registry.errors import Busy
from registry.models import MANUAL, EvaluationRun, Result, ResultSource, RunStatus
from registry.services import reviews
from registry.services.accounts import Right
from registry.services.reruns import rescore_obstacle
from registry.services.reviews import Paste, score_paste
from registry.services.shared_reviews import review_stands, same_case

MOST_SHOWN = 50
OTHER_OUTPUT = (
    "Nothing was saved, because the result was for another output. "
    "Read this one, and then save again."
)
_NO_RESULT: dict[str, Any] = {
    **dict.fromkeys(("passed", "score", "suggested_passed", "suggested_score")),
    "suggested": [],
}


class Entry(NamedTuple):
    result: Result
    outdated: bool
    """Whether it was given under a case that said something else."""


class ReviewForm(ServiceForm):
    passed = PassOrFail(label="Result")
    score = forms.DecimalField(min_value=0, max_value=100)
    confidence = forms.DecimalField(min_value=0, max_value=100, required=False)
    failure_reasons = Lines(label="Reasons, one to a line", rows=4)
    reviewer_notes = Text(label="Notes", required=False, empty_value=None)
    raw_output = Text(label="Paste the output", rows=7, code=True, required=False, strip=False)
    blank = forms.BooleanField(label="The output was blank", required=False)
    seen_result_id = forms.IntegerField(widget=forms.HiddenInput, required=False)
    # A digest of the output that was on the page when the result was chosen, if one was.
    result_for = forms.CharField(widget=forms.HiddenInput, required=False)
    # What the judge said of a paste, signed, so that saving stores it without asking again.
    judgements = forms.CharField(widget=forms.HiddenInput, required=False)
    # The reasons, result and score that the form was filled with, to tell the reviewer's own.
    suggested = Lines()
    suggested_passed = forms.CharField(widget=forms.HiddenInput, required=False)
    suggested_score = forms.CharField(widget=forms.HiddenInput, required=False)

    REVIEW = ("passed", "score", "confidence", "failure_reasons", "reviewer_notes")

    def clean(self) -> None:
        if self.cleaned_data.get("blank") and self.cleaned_data.get("raw_output", "").strip():
            self.add_error("raw_output", "Clear this, or untick that the output was blank.")
        passed, score = self.cleaned_data.get("passed"), self.cleaned_data.get("score")
        is_untouched = self.data.get("score") == self.cleaned_data.get("suggested_score")
        if is_untouched and (passed, score) in ((True, 0), (False, 100)):
            # The page's script does the same, where it runs.
            self.cleaned_data["score"] = 100 - self.cleaned_data["score"]
        elif (passed, score) == (True, 0):
            self.add_error("score", "A pass cannot score 0. Give a higher score, or choose Fail.")
        elif (passed, score) == (False, 100):
            self.add_error("score", "A failure cannot score 100. Give less, or choose Pass.")

    def pasted(self, known: str | None) -> str | None:
        """Returns the pasted output if it is new. A stray newline or the `known` output is not."""
        text = self.cleaned_data.get("raw_output", "")
        if not text.strip():
            if not self.cleaned_data.get("blank"):
                return None
            text = ""
        is_known = known is not None and known.replace("\r\n", "\n").strip() == text.strip()
        return None if is_known else text

    def is_for(self, output: str | None) -> bool:
        return self.cleaned_data.get("result_for", "") in ("", digest(output))

    def own_reasons(self) -> list[str]:
        typed, suggested = (self.cleaned_data.get(n, []) for n in ("failure_reasons", "suggested"))
        return [reason for reason in typed if reason not in suggested]

    def known_judgements(self, run: EvaluationRun) -> dict[str, Judgement]:
        try:
            known = signing.loads(self.cleaned_data.get("judgements", ""), salt=_salt(run))
        except signing.BadSignature:
            return {}
        return {key: Judgement(**values) for key, values in known.items()}


class RunPage(FormPage):
    template = "registry/run/page.html"
    right = Right.READ
    right_to_write = Right.REVIEW
    form_class = ReviewForm
    rows = EvaluationRun.objects.select_related(
        *("workflow", "prompt_version", "evaluation_case__revision", "revision", "batch"),
        *("answer", "result__answer", "checks_result", "outdated_review__author"),
    )

    @cached_property
    def queue(self) -> Queue | None:
        return Queue.from_request(self.request)

    @property
    def known_output(self) -> str | None:
        return self.row.answer and self.row.answer.raw_output

    def context(self) -> dict[str, Any]:
        run, queue = self.row, self.queue
        if run.result:
            run.result.run = run
        reviewed = run.result and run.result.source == ResultSource.REVIEWER
        saved = row_from_query(self.request, "saved", EvaluationRun.objects.all())
        return _case_changes(run) | {
            "title": run.revision.name,
            "section": "review" if queue else "evaluationrun",
            "workflow": run.workflow,
            "run": run,
            "output": run.result and shown_output(run.result),
            "answered": self.known_output is not None,
            "prompt": _prompt(run),
            "executable": not (run.batch_id or run.provider == MANUAL or reviewed),
            "history": _history(run),
            "queue": queue,
            "next": queue and queue.after(run.pk),
            "previous": queue
            and (page_of(saved, **queue.parameters) if saved else queue.before(run.pk)),
        }

    def form_options(self) -> dict[str, Any]:
        result = self.row.result
        initial = _prefill_from(result) | {"seen_result_id": self.row.result_id}
        if result and result.author_id == self.request.user.pk:  # saving again keeps one's words
            initial |= {"reviewer_notes": result.reviewer_notes, "confidence": result.confidence}
        return {"initial": initial}

    def post(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        return self._try_output() if "try" in request.POST else super().post(request)

    def save(self, form: ReviewForm) -> str | HttpResponseBase:
        author: Any = self.request.user
        queue = self.queue  # a bad address is refused before anything is stored
        pasted, seen = form.pasted(self.known_output), form.cleaned_data["seen_result_id"]
        output = self.known_output if pasted is None else pasted
        paste = None if pasted is None else self._score(form, pasted)
        if seen == self.row.result_id and not form.is_for(output):
            messages.warning(self.request, OTHER_OUTPUT)
            return self._show_scored(form, paste)
        review = {name: form.cleaned_data[name] for name in form.REVIEW}
        try:
            result = reviews.record_result(
                run=self.row, author=author, paste=paste, seen_result_id=seen, **review
            )
        except reviews.Superseded as conflict:
            return self._show_conflict(conflict)
        if paste and paste.result.critical_failure and result.passed:
            warning = f"The output that you passed in run {self.row.pk} fails a critical check."
            messages.warning(self.request, warning)
        return self._go_on(result, queue)

    def _go_on(self, result: Result, queue: Queue | None) -> str:
        saved = f"Saved run {self.row.pk} as {result.status.lower()}."
        if queue and (following := queue.after(self.row.pk)):
            messages.success(self.request, saved)
            return f"{following}&saved={self.row.pk}"
        if queue:
            last = '{} That was the last one. <a href="{}" data-key="k">Back to it <kbd>K</kbd></a>'
            saved = format_html(last, saved, page_of(self.row, **queue.parameters))
        messages.success(self.request, saved)
        return queue.origin if queue else page_of(self.row)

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
        form = ReviewForm(self.request.POST)
        form.is_valid()
        pasted = form.pasted(self.known_output)
        if "raw_output" in form.errors:
            fault = str(form.errors["raw_output"][0])
        elif pasted is None:
            messages.error(self.request, "Paste an output that is new to this run, to score it.")
            return self._show_scored(form, None)
        else:
            try:
                return self._show_scored(form, self._score(form, pasted))
            except Busy as error:
                fault = str(error)
        messages.error(self.request, fault)
        return self.show(form=ReviewForm(initial=self.request.POST.dict()), unsaved=True)

    def _score(self, form: ReviewForm, pasted: str) -> Paste:
        known = form.known_judgements(self.row)
        return score_paste(run=self.row, raw_output=pasted, judgements=known)

    def _show_scored(self, form: ReviewForm, paste: Paste | None) -> HttpResponseBase:
        """Fills the result anew for the output now shown, and keeps the reviewer's words."""
        prefill = _prefill_from(paste.result if paste else self.row.result)
        more: dict[str, Any] = {"unsaved": True}
        if paste:
            more |= {"trial": paste.result, "output": shown_output(paste.result)}
            prefill["judgements"] = _signed(paste.judgements, self.row)
            if not self.row.revision.definition.checks:
                prefill |= _NO_RESULT
        prefill["failure_reasons"] = [*prefill["suggested"], *form.own_reasons()]
        return self.show(form=ReviewForm(initial=self.request.POST.dict() | prefill), **more)


def _prompt(run: EvaluationRun) -> Rendered:
    """The prompt as it was sent, or else as it would be sent, or else with its placeholders."""
    prompt = run.prompt_version.prompt
    try:
        rendered = prompt.render_case(run.revision.definition)
    except InvalidInput:
        rendered = Rendered(prompt.text, prompt.system)
    if not prompt.keeps_system(run.revision.definition.messages or ()):
        rendered = rendered._replace(system=None)
    sent = run.answer.rendered_prompt if run.answer else None
    return rendered._replace(prompt=sent) if sent else rendered


def _case_changes(run: EvaluationRun) -> dict[str, Any]:
    """Says whether the case has changed, and where the answer's result under today's case is."""
    today = run.evaluation_case.current
    if same_case(run.revision, today):
        return {}
    latest = latest_run(run)
    if same_case(latest.revision, today):
        return {"changed": True, "rescored": latest}
    if run.status == RunStatus.PENDING:
        return {"changed": True}
    obstacle = rescore_obstacle(latest)
    return {"changed": True, "obstacle": obstacle, "to_rescore": None if obstacle else latest}


def _history(run: EvaluationRun) -> list[Entry]:
    """Lists the results of the run's answer, newest first, with the run's own on top.

    A copy of a review is shown as its original.
    """
    own = list(run.results.order_by("-pk").values_list("pk", "copy_of")[:MOST_SHOWN])
    places = {original or pk: pk for pk, original in reversed(own)}
    answers = {run.answer_id, run.own_answer_id} - {None}
    earlier = Result.objects.filter(answer__in=answers, run__lt=run.pk, copy_of=None)
    newest = earlier.order_by("-pk").values_list("pk", flat=True)[:MOST_SHOWN]
    ids = [*places, *newest, run.outdated_review_id]
    results = Result.objects.filter(pk__in=[*filter(None, ids)]).select_related(
        "author", "earlier_revision", "run__revision"
    )
    return [
        Entry(result, not _stands(result, run))
        for result in sorted(results, key=lambda each: (-places.get(each.pk, 0), -each.pk))
    ]


def _stands(result: Result, run: EvaluationRun) -> bool:
    is_alike = review_stands if result.source == ResultSource.REVIEWER else same_case
    return is_alike(result.revision, run.revision)


def latest_run(run: EvaluationRun) -> EvaluationRun:
    """The newest run that a retry or a rescore made of this one's answer, or else this one."""
    if not (run.batch_id and run.answer_id):
        return run
    answers = {run.answer_id, run.own_answer_id}
    later = EvaluationRun.objects.filter(answer__in=answers, pk__gt=run.pk)
    return later.select_related("batch", "revision", "evaluation_case__revision").last() or run


def _prefill_from(result: Result | None) -> dict[str, Any]:
    """The form's initial values, so that a reviewer who agrees only has to save."""
    output = result.answer.raw_output if result else None
    values = _NO_RESULT
    if result and result.status != RunStatus.ERROR:
        passed, score = "pass" if result.passed else "fail", f"{result.score.normalize():f}"
        values = {"passed": passed, "score": score, "suggested": result.failure_reasons}
        values |= {"suggested_passed": passed, "suggested_score": score}
    return values | {
        "failure_reasons": values["suggested"],
        "result_for": "" if output is None else digest(output),
    }


def _signed(judgements: Mapping[str, Judgement], run: EvaluationRun) -> str:
    return signing.dumps({key: vars(each) for key, each in judgements.items()}, salt=_salt(run))


def _salt(run: EvaluationRun) -> str:
    return f"judgements of run {run.pk}"
