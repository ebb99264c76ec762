"""A run's page, which is also where a reviewer records its result."""

from functools import cached_property
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.utils.html import format_html

from evaluation.common.errors import InvalidInput
from evaluation.experiments.prompt import Rendered
from registry.admin.review.queues import Queue
from registry.admin.runs.forms import ReviewForm, prefill_from, signed
from registry.admin.runs.history import history, latest_run
from registry.admin.shared.links import page_of, row_from_query
from registry.admin.shared.outputs import shown_output
from registry.admin.shared.pages import FormPage
from registry.errors import Busy
from registry.models import MANUAL, EvaluationRun, Result, ResultSource, RunStatus
from registry.services import reviews
from registry.services.accounts import Right
from registry.services.pastes import Paste, score_paste
from registry.services.run_rescoring import rescore_obstacle
from registry.services.shared_reviews import same_case

OTHER_OUTPUT = (
    "Nothing was saved, because the result was for another output. "
    "Read this one, and then save again."
)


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
            "history": history(run),
            "queue": queue,
            "next": queue and queue.after(run.pk),
            "previous": queue
            and (page_of(saved, **queue.parameters) if saved else queue.before(run.pk)),
        }

    def form_options(self) -> dict[str, Any]:
        result = self.row.result
        initial = prefill_from(result) | {"seen_result_id": self.row.result_id}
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
        prefill = prefill_from(paste.result if paste else self.row.result)
        more: dict[str, Any] = {"unsaved": True}
        if paste:
            more |= {"trial": paste.result, "output": shown_output(paste.result)}
            prefill["judgements"] = signed(paste.judgements, self.row)
            if not self.row.revision.definition.checks:
                prefill |= {"passed": None, "score": None, "suggested": []}
        prefill["failure_reasons"] = [*prefill["suggested"], *form.own_reasons()]
        return self.show(form=ReviewForm(initial=self.request.POST.dict() | prefill), **more)


def _prompt(run: EvaluationRun) -> Rendered:
    """As it was sent. If nothing was, as it would be, or else with its placeholders."""
    prompt = run.prompt_version.prompt
    try:
        rendered = prompt.render(run.revision.definition.input_payload)
    except InvalidInput:
        rendered = Rendered(prompt.text, prompt.system)
    sent = run.answer.rendered_prompt if run.answer else None
    return rendered._replace(prompt=sent) if sent else rendered


def _case_changes(run: EvaluationRun) -> dict[str, Any]:
    """Whether the case has changed, and the way to the answer's result under today's."""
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
