"""The form on which a reviewer gives a result, and the output that it is for."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core import signing

from evaluation.checks.judge import Judgement
from evaluation.common.digests import digest
from registry.admin.shared.forms import Lines, ServiceForm, Text
from registry.models import EvaluationRun, Result, RunStatus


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
    raw_output = Text(label="Paste the output", rows=7, code=True, required=False, strip=False)
    blank = forms.BooleanField(label="The output was blank", required=False)
    seen_result_id = forms.IntegerField(widget=forms.HiddenInput, required=False)
    # A digest of the output that was on the page when the result was chosen, if one was.
    result_for = forms.CharField(widget=forms.HiddenInput, required=False)
    # What the judge said of a paste, signed, so that saving stores it without asking again.
    judgements = forms.CharField(widget=forms.HiddenInput, required=False)
    # The reasons that the form was filled with, to tell them from the reviewer's own.
    suggested = Lines()

    REVIEW = ("passed", "score", "confidence", "failure_reasons", "reviewer_notes")

    def clean(self) -> None:
        if self.cleaned_data.get("blank") and self.cleaned_data.get("raw_output", "").strip():
            self.add_error("raw_output", "Clear this, or untick that the output was blank.")

    def pasted(self, known: str | None) -> str | None:
        """None unless it is a new output. A stray newline or the `known` one again is not."""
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


def signed(judgements: Mapping[str, Judgement], run: EvaluationRun) -> str:
    return signing.dumps({key: vars(each) for key, each in judgements.items()}, salt=_salt(run))


def _salt(run: EvaluationRun) -> str:
    return f"judgements of run {run.pk}"


def prefill_from(result: Result | None) -> dict[str, Any]:
    """The form's initial values, so that a reviewer who agrees only has to save."""
    output = result.answer.raw_output if result else None
    values: dict[str, Any] = {"passed": None, "score": None, "suggested": []}
    if result and result.status != RunStatus.ERROR:
        values = {
            "passed": "pass" if result.passed else "fail",
            "score": f"{result.score.normalize():f}",
            "suggested": result.failure_reasons,
        }
    return values | {
        "failure_reasons": values["suggested"],
        "result_for": "" if output is None else digest(output),
    }
