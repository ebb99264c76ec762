"""The `jsonSchema` check. The library behind it is slow to import, so only its users pay."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from evaluation.checks.base import ParsedAnswer
from evaluation.checks.custom import CustomCheck


class JsonSchema(CustomCheck):
    type = "jsonSchema"
    wording = "fit the schema"

    def __init__(self, spec: Mapping[str, Any]) -> None:
        super().__init__(spec)
        self.forbids |= '"not": ' in self.meaning()

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        from evaluation.checks import validators

        if isinstance(spec["value"], dict):
            yield from validators.schema_faults(json.dumps(spec["value"]))
        else:
            yield 'value must be a schema, such as {"type": "object", "required": ["status"]}.'

    def meaning(self) -> str:
        return json.dumps(self.value, sort_keys=True)

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.json

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        from evaluation.checks import validators

        violation = validators.violation(self.meaning(), subject)
        return violation is None, violation
