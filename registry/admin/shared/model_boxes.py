"""Keeps what a form filled in for one model from going along with another unnoticed."""

import json
from typing import Any

from django import forms

from evaluation.common.errors import KeyFault
from evaluation.common.specs import camel
from registry.admin.shared.forms import Boxes, JsonObject, ServiceForm

IDENTITY = ("provider", "endpoint", "model_name")
OF_ONE_MODEL = ("model_version", "pricing")
"""These would misname another model's results, or make it look as cheap."""
_PREFIXES = ("", "judge-", "user_model-")
_ADVICE = "Change or clear it, or send the form again if it is right for this model too."


class FormOfModels(ServiceForm):
    filled_in = forms.JSONField(required=False, widget=forms.HiddenInput)
    """The text of each model's boxes when its version and prices were filled in."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        boxes = (prefix + name for prefix in _PREFIXES for name in (*IDENTITY, *OF_ONE_MODEL))
        self.initial["filled_in"] = {box: self._first_text(box) for box in boxes}

    def _first_text(self, box: str) -> Any:
        group, _, name = box.rpartition("-")
        value = (self.initial.get(group) or {}).get(camel(name)) if group else self.initial.get(box)
        return JsonObject().prepare_value(value)

    def clean(self) -> dict[str, Any]:
        """Asks once. The form comes back with what was sent as what was filled in."""
        before = self.cleaned_data.pop("filled_in", None)
        if not isinstance(before, dict):
            return self.cleaned_data
        sent = {name: self.data[name] for name in self.data}
        same = {box for box in before if _words(before[box]) == _words(sent.get(box))}
        for prefix in _PREFIXES:
            model = before.get(f"{prefix}model_name")
            if model and not same.issuperset(prefix + name for name in IDENTITY):
                for box in sorted(same.intersection(prefix + name for name in OF_ONE_MODEL)):
                    if _words(sent.get(box)):
                        self._ask(box, f"This was filled in for {model}. {_ADVICE}")
        self.data = sent | {"filled_in": json.dumps({box: sent.get(box) for box in before})}
        return self.cleaned_data

    def _ask(self, box: str, question: str) -> None:
        group, _, name = box.rpartition("-")
        if isinstance(boxes := self.fields.get(group), Boxes):
            self.add_error(group, boxes.worded(KeyFault(camel(name), question)))
        elif box in self.fields:
            self.add_error(box, question)


def _words(text: Any) -> list[str]:
    return str(text or "").split()
