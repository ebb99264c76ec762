"""The tools that the case form offers, and its refusal of any other that nobody has confirmed."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.forms import ValidationError

from evaluation.cases.case import FIELDS, Case
from evaluation.cases.tools import plain_tool, tools_rule
from evaluation.common.errors import InvalidInput, suggest
from evaluation.common.text import clip
from evaluation.experiments.soundness import unknown_tools
from registry.admin.cases.form import CaseForm
from registry.models import Workflow
from registry.queries.tools import known_tools
from registry.services import workflows


class ToolNames:
    def __init__(self, workflow: Workflow) -> None:
        self._workflow, self._of_workflow = workflow, known_tools(workflow)
        self._doubted: list[str] = []

    def shown(self, form: CaseForm) -> dict[str, Any]:
        ticked = form["other_tools"].value() or []
        doubts = [(name, name in ticked) for name in dict.fromkeys([*self._doubted, *ticked])]
        return {"known_tools": self._known(form), "doubts": doubts}

    def check(self, form: CaseForm, fields: Mapping[str, Any]) -> list[str]:
        """Returns the unknown tools of a case, or raises InvalidInput for those with no tick.

        While no tool is known there is nothing to hold a name against, so none is refused.
        """
        try:
            given = {key: fields[key] for key in FIELDS if key in fields}
            case = Case.from_fields(given, may_name_code=True)
        except InvalidInput:
            return []  # the service reports these faults
        known, faults = self._known(form), defaultdict(list)
        unknown = unknown_tools(case, known)
        self._doubted = unknown if known else []
        for name in self._doubted:
            if name not in (form.cleaned_data["other_tools"] or ()):
                field = "toolResults" if name in (case.tool_results or ()) else "checks"
                faults[field].append(f"'{clip(name)}' is not a known tool.{suggest(name, known)}")
        if faults:
            raise InvalidInput(faults)
        return unknown

    def settle(self, form: CaseForm, fields: Mapping[str, Any]) -> str | None:
        """Checks a case that is being saved, and keeps its ticked tools. Returns any warning."""
        unknown = self.check(form, fields)
        if self._doubted:
            workflows.add_other_tools(workflow=self._workflow, names=unknown)
        elif unknown:
            names = ", ".join(map(clip, unknown))
            return f"This workflow has no known tool yet, so check the spelling of {names}."
        return None

    def _known(self, form: CaseForm) -> list[str]:
        own = []
        with suppress(ValidationError):
            typed = form.fields["tools"].clean(form["tools"].value())
            own = [] if tools_rule(typed) else [plain_tool(tool)["name"] for tool in typed]
        return sorted({*self._of_workflow, *own})
