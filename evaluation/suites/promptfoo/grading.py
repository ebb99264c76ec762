"""A test's list of assertions as checks, with their weights, metrics and graders."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evaluation.casefiles.problems import quote
from evaluation.checks import Judge, check_list_faults
from evaluation.common.values import JsonPath, is_number
from evaluation.suites.promptfoo.assertions import checks_of, require_known
from evaluation.suites.promptfoo.losses import Losses, Unsupported, shaped
from evaluation.suites.promptfoo.nunjucks import Template, loaded, names_a_file

_KEYS = ("type", "value", "weight", "metric")
_SET_KEYS = ("type", "assert", "threshold", "weight", "metric")


@dataclass
class Grading:
    """Gathers the checks of one test."""

    config: dict[str, Any]
    folder: Path
    losses: Losses
    place: str
    variables: dict[str, Any]
    options: dict[str, Any]
    graders: list[Any]
    """All tests share this list. A suite has one judge, so it holds the first that was named."""
    strict_json: bool = field(default=False, init=False)

    def checks(self, assertions: list[Any], metric: Any = None) -> list[dict[str, Any]]:
        checks = []
        for assertion in map(self._resolved, assertions):
            name = assertion.get("type") if isinstance(assertion, dict) else None
            what = f"The assertion {quote(name)}" if isinstance(name, str) else "An assertion"
            with self.losses.leaving_out(what, self.place):
                if not isinstance(name, str):
                    raise Unsupported("It has no type, or a $ref that leads nowhere in this file.")
                convert = self._of_set if name == "assert-set" else self._of_one
                checks += convert({"metric": metric} | assertion)
        return checks

    def require_all(self, assertions: list[Any], threshold: Any) -> None:
        """A case needs every check, so a threshold converts only if it does too."""
        given = (each for each in map(self._resolved, assertions) if isinstance(each, dict))
        weights = [w for each in given if is_number(w := each.get("weight", 1)) and w > 0]
        if threshold is not None and not (
            is_number(threshold) and weights and 1 - min(weights) / sum(weights) < threshold <= 1
        ):
            cause = "A case passes only if all its checks do, whatever its score."
            self.losses.left_out.add(f"The threshold: {cause}", self.place)

    def _of_set(self, given: dict[str, Any]) -> list[dict[str, Any]]:
        inner = shaped(given.get("assert"), list, "Its assert")
        if any(isinstance(a, dict) and "assert" in a for a in map(self._resolved, inner)):
            raise Unsupported("It holds another set.")
        self.losses.other_keys(given, _SET_KEYS, self.place)
        self.require_all(inner, given.get("threshold"))
        difference = (
            "An assert-set's checks count singly, and keep a weight or metric of their own."
        )
        self.losses.differences.add(difference, self.place)
        return self.checks(inner, given["metric"])

    def _of_one(self, given: dict[str, Any]) -> list[dict[str, Any]]:
        require_known(given["type"])
        if given.get("transform"):
            raise Unsupported("It has a transform. A check's path can pick a part of the answer.")
        if given.get("weight") == 0:
            raise Unsupported("With weight 0 it never fails, and every check can.")
        converted = checks_of(given["type"], self._value(given.get("value")))
        weight = {"weight": given["weight"]} if given.get("weight") not in (None, 1) else {}
        checks = [check | weight for check in converted.checks]
        if faults := check_list_faults(checks):
            raise Unsupported(faults[0].partition(": ")[2])
        known = list(_KEYS)
        if checks[0]["type"] == Judge.type:
            self._require_grader(given.get("provider") or self.options.get("provider"))
            known.append("provider")
        self.losses.other_keys(given, known, self.place)
        if converted.difference:
            self.losses.differences.add(converted.difference, self.place)
        self.strict_json |= converted.strict_json
        if given["metric"]:
            with self.losses.leaving_out(f"The metric {quote(str(given['metric']))}", self.place):
                metric = {"metric": Template(str(given["metric"])).fill(self.variables)}
                if faults := check_list_faults([checks[0] | metric]):
                    raise Unsupported(faults[0].partition(": ")[2])
                return [check | metric for check in checks]
        return checks

    def _require_grader(self, grader: Any) -> None:
        if not grader:
            difference = (
                "No grader is named, so the suite's judge is another assertion's grader, or else "
                "the first provider. promptfoo would pick a strong model: see that `judge` is one."
            )
            self.losses.differences.add(difference, self.place)
            return
        self.graders[:] = self.graders or [grader]
        if grader != self.graders[0]:
            raise Unsupported("A suite has one judge, and an earlier assertion names another.")

    def _value(self, value: Any, *, inner: bool = False) -> Any:
        if isinstance(value, list) and not inner:
            return [self._value(item, inner=True) for item in value]
        if names_a_file(value) or not isinstance(value, str):
            return loaded(value, self.folder)
        if value.startswith("package:"):
            raise Unsupported("Its value comes from a package, and no code is converted.")
        return Template(value).fill(self.variables)

    def _resolved(self, assertion: Any) -> Any:
        """Follows a `$ref` into the configuration."""
        pointer = assertion.get("$ref") if isinstance(assertion, dict) else None
        if not isinstance(pointer, str) or not pointer.startswith("#/"):
            return assertion
        found = JsonPath(pointer[2:].replace("/", ".")).find(self.config)
        own = {key: value for key, value in assertion.items() if key != "$ref"}
        return found | own if isinstance(found, dict) else assertion
