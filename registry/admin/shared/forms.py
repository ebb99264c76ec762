"""Forms only parse what was typed. The services validate it, and the forms show their errors."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from django import forms
from django.forms.utils import pretty_name

from evaluation.casefiles import CaseFileError
from evaluation.casefiles.pasted import read_items, read_tools
from evaluation.common import jsontext
from evaluation.common.errors import KeyFault
from evaluation.common.specs import Field, camel, fields_of, snake

_IN_BOXES = ("judge", "userModel", "pairwise")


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
                if isinstance(group := self.fields.get(names.get(field, "")), Boxes):
                    self.add_error(names[field], group.worded(message))
                elif field in names:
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
    """A list of objects in JSON or YAML. It is shown with one to a line."""

    read: Callable[[str], list[Any]] = staticmethod(read_items)

    def __init__(self, **options: Any) -> None:
        super().__init__(code=True, required=False, strip=False, **options)

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return "\n".join(json.dumps(item, ensure_ascii=False) for item in value)

    def clean(self, value: Any) -> list[Any]:
        try:
            return self.read(super().clean(value))
        except CaseFileError as error:
            problem = error.problems[0]
            raise forms.ValidationError(f"Line {problem.row or 1}: {problem.message}") from None


class Tools(Mappings):
    read = staticmethod(read_tools)

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return json.dumps(value, indent=2, ensure_ascii=False) if value else ""


class Number(forms.FloatField):
    """Keeps 0 apart from 0.0, since a judge's version is a digest of what was written."""

    def to_python(self, value: Any) -> Any:
        number = super().to_python(value)
        return int(value) if re.fullmatch("[0-9]{1,15}", str(value).strip()) else number


class BoxesWidget(forms.Widget):
    template_name = "registry/parts/boxes.html"

    def __init__(self, boxes: dict[str, forms.Field]) -> None:
        super().__init__()
        self.boxes = boxes

    def value_from_datadict(self, data: Any, files: Any, name: str) -> dict[str, Any] | None:
        sent = {camel(box): data.get(f"{name}-{box}") for box in self.boxes}
        return {key: text for key, text in sent.items() if text is not None} or None

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        initial = {snake(key): each for key, each in (value or {}).items()}
        form = forms.Form(prefix=name, initial=initial, label_suffix="")
        form.fields = self.boxes
        return {"boxes": form}


class Boxes(forms.Field):
    """An object with a box for each field of its specification. With all blank, there is none."""

    is_wanted = False
    """Whether its boxes are in view even while they are blank."""

    def __init__(self, field: Field) -> None:
        assert field.inner is not None
        self._example, self._boxes = field.about.example, dict[str, forms.Field]()
        for key, inner in fields_of(field.inner).items():
            box = self._boxes[snake(key)] = _box_for(inner)
            box.label = f"{pretty_name(snake(field.key))}: {snake(key).replace('_', ' ')}"
            box.required, box.initial = False, None
            box.widget.attrs |= {"placeholder": inner.default or False}
        text = field.about.description.replace("`", "")
        super().__init__(required=False, widget=BoxesWidget(self._boxes), help_text=text)

    def clean(self, value: Any) -> dict[str, Any] | None:
        given = {}
        for key, text in (value or {}).items():
            try:
                given[key] = self._boxes[snake(key)].clean(text)
            except forms.ValidationError as error:
                raise forms.ValidationError(self.worded(KeyFault(key, error.messages[0]))) from None
        return {key: each for key, each in given.items() if each not in (None, "")} or None

    def worded(self, message: str) -> str:
        """Names a box by its label, and leaves out the JSON that a suite's author would write."""
        if isinstance(message, KeyFault):
            return f"{pretty_name(snake(message.key))}: {message.message}"
        return message.replace(f", as in {self._example}", "")


def _box_for(field: Field) -> forms.Field:
    """The form's field for a field of a specification."""
    is_list, text = field.json_type == "array", field.about.description.replace("`", "")
    example = field.about.example.strip("[]")
    if field.key in _IN_BOXES:
        return Boxes(field)
    if field.key == "tools":
        return Tools(help_text=f"{text} Paste a list in JSON or YAML, in any provider's form.")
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
    numbers = {"integer": forms.IntegerField, "number": Number}
    return numbers.get(field.json_type or "", JsonObject)(**options)


def one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()
