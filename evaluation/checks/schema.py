"""The `jsonSchema` check. The library behind it is slow to import, so only its users pay."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from evaluation.checks.base import ParsedAnswer
from evaluation.checks.custom import CustomCheck, ReferringSpec
from evaluation.common.specs import about


class JsonSchema(CustomCheck):
    type = "jsonSchema"
    wording = "fit the schema"

    class Spec(ReferringSpec, frozen=True):
        """The subject is valid against the JSON Schema."""

        value: Annotated[
            dict[str, Any],
            about("The schema.", example='{"type": "object", "required": ["status"]}'),
        ] = {}

        def value_faults(self) -> Iterator[str]:
            from evaluation.checks import validators

            yield from validators.schema_faults(json.dumps(self.value))

    def prepare(self) -> None:
        self.forbids |= '"not": ' in self.meaning()

    def meaning(self) -> str:
        return json.dumps(self.value, sort_keys=True)

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.json

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        from evaluation.checks import validators

        violation = validators.violation(self.meaning(), subject)
        return violation is None, violation
