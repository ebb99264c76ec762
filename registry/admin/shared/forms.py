"""Forms only parse what was typed. The services validate it, and the forms show their errors."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar

from django import forms

from evaluation.casefiles import CaseFileError, load_document
from evaluation.common import jsontext
from evaluation.common.errors import KeyFault
from evaluation.common.specs import Field, camel, snake


class ServiceForm(forms.Form):
    spec_fields: ClassVar[Sequence[Field]] = ()
    """Each of these gets a box, unless the form declares its own under that name."""
    own_direction: ClassVar[Sequence[str]] = ()
    """These boxes take their writing direction from what is typed in them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
        undeclared = (field for field in self.spec_fields if snake(field.key) not in self.fields)
        self.derived = {snake(field.key): _box_for(field) for field in undeclared}
        self.fields |= self.derived
        self.order_fields(self.field_order)
        for name in self.own_direction:
            self.fields[name].widget.attrs["dir"] = "auto"

    def refuse(self, error: Exception) -> None:
        """Puts each of a service's messages beside the field that it is about."""
        names = {camel(name) + end: name for name in self.fields for end in ("", "Id")}
        faults = getattr(error, "fields", None)
        if not faults:
            self.add_error(None, str(error))
            return
        for field, messages in faults.items():
            for message in messages:
                if field in names:
                    self.add_error(names[field], message)
                elif isinstance(message, KeyFault) and message.key in names:
                    self.add_error(names[message.key], message.message)
                else:
                    self.add_error(None, f"{field}: {message}")


class Text(forms.CharField):
    """Text of several lines. Browsers send CRLF, which would change what a model is sent."""

    def __init__(self, *, rows: int = 3, code: bool = False, **options: Any) -> None:
        looks = {"class": "code", "spellcheck": "false"} if code else {}
        super().__init__(widget=forms.Textarea({"rows": rows, **looks}), **options)

    def to_python(self, value: Any) -> Any:
        text = super().to_python(value)
        return text and text.replace("\r\n", "\n")


class Lines(Text):
    """A list of strings, one to a line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(one_line, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line for each in super().clean(value).split("\n") if (line := one_line(each))]


class PassOrFail(forms.TypedChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            choices=[("pass", "Pass"), ("fail", "Fail")],
            coerce=lambda choice: choice == "pass",
            widget=forms.RadioSelect,
            error_messages={"required": "Choose Pass or Fail."},
            **options,
        )


class JsonObject(Text):
    """A JSON object, read as strictly as the API reads one, with its keys in the order typed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(code=True, **options)

    def prepare_value(self, value: Any) -> Any:
        return json.dumps(value, indent=2, ensure_ascii=False) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, Any] | None:
        if not (text := super().clean(value)):
            return None
        try:
            parsed = jsontext.loads(text)
        except jsontext.JsonError as error:
            raise forms.ValidationError(f"This is not valid JSON. {error}") from None
        if not isinstance(parsed, dict):
            raise forms.ValidationError('Must be a JSON object, such as {"key": "value"}.')
        return parsed


class Mappings(Text):
    """A list of objects, one to a line, in JSON or in a suite's YAML."""

    def __init__(self, **options: Any) -> None:
        super().__init__(code=True, required=False, **options)

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return "\n".join(json.dumps(item, ensure_ascii=False) for item in value)

    def clean(self, value: Any) -> list[Any]:
        lines = [line for line in super().clean(value).split("\n") if line.strip()]
        return [self._read(line, number) for number, line in enumerate(lines, 1)]

    def _read(self, line: str, number: int) -> Any:
        with suppress(jsontext.JsonError):
            return jsontext.loads(line)
        try:
            return load_document(line.encode(), filename="line.yaml")
        except CaseFileError as error:
            raise forms.ValidationError(f"Line {number}: {error.problems[0].message}") from None


def _box_for(field: Field) -> forms.Field:
    """The form's field for a field of a specification."""
    is_list, text = field.json_type == "array", field.about.description.replace("`", "")
    example = field.about.example.strip("[]")
    if is_list:
        text += f" Give one to a line, such as {example}." if example else " Give one to a line."
        return Lines(help_text=text) if field.lists_text else Mappings(help_text=text)
    text += f" For example: {example}" if example else ""
    options: dict[str, Any] = {"help_text": text, "initial": field.default, "required": False}
    if field.json_type == "boolean":
        return (forms.NullBooleanField if field.default is None else forms.BooleanField)(**options)
    options["required"] = bool(field.default)
    if field.choices:
        offered = field.choices if field.default else ("", *field.choices)
        choices = [(each, each) for each in offered]
        return forms.TypedChoiceField(choices=choices, empty_value=None, **options)
    if field.json_type == "string":
        return forms.CharField(empty_value=field.default, **options)
    numbers = {"integer": forms.IntegerField, "number": forms.FloatField}
    return numbers.get(field.json_type or "", JsonObject)(**options)


def one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()
