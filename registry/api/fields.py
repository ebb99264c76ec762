"""Serializers that speak camelCase, refuse unknown names and never coerce a type."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from django.db import models
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from evaluation.common.errors import suggest
from evaluation.common.specs import Field, Spec, camel, fields_of
from evaluation.common.text import clip
from registry.models.base import OrderedJSONField


class _Exact(serializers.Field):
    json_types: ClassVar[tuple[type, ...]]
    expected: ClassVar[str]

    def to_internal_value(self, data: Any) -> Any:
        if type(data) not in self.json_types:
            raise serializers.ValidationError(f"Must be {self.expected}.")
        return super().to_internal_value(data)


class Text(_Exact, serializers.CharField):
    json_types, expected = (str,), "a string"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(trim_whitespace=False, **kwargs)


class Flag(_Exact, serializers.BooleanField):
    json_types, expected = (bool,), "true or false"


class Integer(_Exact, serializers.IntegerField):
    json_types, expected = (int, float), "a whole number"


class Number(_Exact, serializers.FloatField):
    json_types, expected = (int, float), "a number"


@extend_schema_field(OpenApiTypes.OBJECT)
class JsonObject(_Exact, serializers.JSONField):
    json_types, expected = (dict,), "a JSON object"


def texts(**kwargs: Any) -> serializers.ListField:
    return serializers.ListField(child=Text(allow_blank=True), **kwargs)


def objects(**kwargs: Any) -> serializers.ListField:
    return serializers.ListField(child=JsonObject(), **kwargs)


def nullable(kind: type[serializers.Field], source: str | None = None, **kwargs: Any) -> Any:
    """A read-only field that is null when any step of its source is null."""
    return kind(source=source, read_only=True, allow_null=True, **kwargs)


_BY_JSON_TYPE = {"string": Text, "boolean": Flag, "integer": Integer, "number": Number}
_LIMITS = {"minimum": "min_value", "maximum": "max_value", "maxLength": "max_length"}


def from_spec(field: Field) -> tuple[Any, dict[str, Any]]:
    """The class and the options of a specification's field. Its other rules are the services'."""
    options = {ours: field.schema[key] for key, ours in _LIMITS.items() if key in field.schema}
    options["help_text"] = field.about.description
    if field.choices:
        return serializers.ChoiceField, options | {"choices": field.choices}
    if field.json_type == "array":
        child = Text(allow_blank=True) if field.lists_text else JsonObject()
        return serializers.ListField, options | {"child": child}
    blank = {"allow_blank": True} if field.json_type == "string" else {}
    return _BY_JSON_TYPE.get(field.json_type or "", JsonObject), options | blank


class CamelSerializer(serializers.Serializer):
    """Its fields are declared in snake_case, and sent and received in camelCase."""

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        for name, field in fields.items():
            if field.source is None and camel(name) != name:
                field.source = name
        return {camel(name): field for name, field in fields.items()}

    def ignored(self) -> Iterable[str]:
        """Names, beyond this serializer's read-only fields, that a client may send back."""
        return ()

    def waived(self, data: Mapping[str, Any]) -> Iterable[str]:
        """Required fields that this body can do without."""
        return ()

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise serializers.ValidationError({"non_field_errors": ["Must be a JSON object."]})
        for name in self.waived(data):
            self.fields[name].required = False
        writable = {name: field for name, field in self.fields.items() if not field.read_only}
        faults: dict[str, Any] = {
            clip(name): [f"Unknown field.{suggest(name, writable)}"]
            for name in [name for name in data if name not in self.fields][:100]
            if name not in self.ignored()
        }
        # Null for a field that has a default means the same as leaving it out.
        given = {
            name: data[name]
            for name, field in writable.items()
            if name in data and (data[name] is not None or field.required or field.allow_null)
        }
        try:
            values = super().to_internal_value(given)
        except serializers.ValidationError as error:
            faults |= serializers.as_serializer_error(error)
        if faults:
            raise serializers.ValidationError(faults)
        return values


class NoFields(CamelSerializer):
    pass


class CamelModelSerializer(CamelSerializer, serializers.ModelSerializer):
    spec: ClassVar[type[Spec]] = Spec
    """This specification describes the columns that are named after its fields."""

    serializer_field_mapping = {
        **serializers.ModelSerializer.serializer_field_mapping,
        models.CharField: Text,
        models.TextField: Text,
        models.BooleanField: Flag,
        models.BigAutoField: Integer,
        models.PositiveSmallIntegerField: Integer,
        models.FloatField: Number,
        OrderedJSONField: JsonObject,
    }

    def build_standard_field(self, name: str, column: Any) -> tuple[Any, dict[str, Any]]:
        kind, options = super().build_standard_field(name, column)
        if (field := fields_of(self.spec).get(camel(name))) is None:
            return kind, options
        kind, described = from_spec(field)
        return kind, described | {k: options[k] for k in ("required", "allow_null") if k in options}

    def get_validators(self) -> list[Any]:
        """Leaves uniqueness to the services, which answer a duplicate with a 409."""
        return []

    def get_uniqueness_extra_kwargs(self, *args: Any, **kwargs: Any) -> Any:
        return {}, {}


class Query(CamelSerializer):
    """Query parameters. Others are let through, unless one looks like a misspelling of ours."""

    def to_internal_value(self, data: Any) -> Any:
        lists = [n for n, field in self.fields.items() if isinstance(field, serializers.ListField)]
        return super().to_internal_value(
            {
                name: data.getlist(name) if name in lists else data[name]
                for name in data
                if name in self.fields or suggest(name, self.fields)
            }
        )
