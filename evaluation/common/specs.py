"""Specifications: the things that users write, with each field declared once.

    class Threshold(Spec):
        metric: Annotated[str, about("The figure to limit.")]
        min: Annotated[float | None, about("The least that it may be.", ge=0)] = None

Validation, JSON, the editor's schema, the manual's tables, the API's fields and the admin's forms
are all derived from such a class. msgspec decides whether a value has its field's type. It stops
at the first fault, so this module asks it one field at a time and reports them all.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cache, cached_property, reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Self, Union, get_args, get_origin

import msgspec

from evaluation.common.errors import InvalidInput, KeyFault, suggest
from evaluation.common.jsontext import JsonError, check_storable
from evaluation.common.text import clip

Faults = dict[str, list[str]]
"""Messages by the key that they are about."""

Schema = dict[str, Any]
Rule = Callable[[Any], Iterable[str]]

REQUIRED = "This field is required."

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_JSON_TYPES |= {dict: "object", list: "array"}
_IN_WORDS = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a JSON object",
    "array": "a list",
}


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def snake(name: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)


class about:
    """Describes a field, inside `Annotated`. `limits` are msgspec's, such as `ge` and `le`.

    `example` and `advice` are added to the message about a value of the wrong type.
    `rule` is given a value of the right type, and says what else is wrong with it.
    `like` validates an object as that specification, and still keeps it as it was written.
    `read_later` leaves the value's items to the code that can say which item is at fault.
    """

    def __init__(
        self,
        description: str,
        *,
        example: str = "",
        advice: str = "",
        rule: Rule | None = None,
        choices: Sequence[str] = (),
        like: "type[Spec] | None" = None,
        read_later: bool = False,
        **limits: Any,
    ) -> None:
        self.description, self.example, self.advice = description, example, advice
        self.rule, self.choices, self.like = rule, choices, like
        self.read_later, self.limits = read_later, limits


def not_blank(text: str) -> Iterator[str]:
    if not text.strip():
        yield "Must not be blank."


class Field:
    """One field of a specification. `name` is Python's, and `key` is the one that users write."""

    def __init__(self, info: msgspec.structs.FieldInfo) -> None:
        self.name, self.key, self.required = info.name, info.encode_name, info.required
        self.default = None if info.default is msgspec.NODEFAULT else info.default
        bare, self.about = _without_none(info.type), about("")
        if get_origin(bare) is Annotated and isinstance(get_args(bare)[1], about):
            bare, self.about = _without_none(get_args(bare)[0]), get_args(bare)[1]
        is_list = get_origin(bare) is list
        item = get_args(bare)[0] if is_list else bare
        self._enum = bare if _is_class(bare, Enum) else None
        self._typed: type[Spec] | None = item if _is_class(item, Spec) else None
        self.inner: type[Spec] | None = self._typed or self.about.like
        """The specification of the value, or of each of its items."""
        self.choices: Sequence[str] = self.about.choices or [e.value for e in self._enum or ()]
        if self.inner or self._enum:
            bare = list if is_list else dict if self.inner else str
        self.json_type = _JSON_TYPES.get(get_origin(bare) or bare)
        """JSON Schema's name for the field's type. None if it takes several."""
        self.lists_text = is_list and item is str
        limits = self.about.limits
        self._type: Any = Annotated[bare, msgspec.Meta(**limits)] if limits else bare

    @cached_property
    def schema(self) -> Schema:
        """The JSON Schema of a value that is not null."""
        if self.choices:
            schema: Schema = {"type": "string", "enum": list(self.choices)}
        elif self.inner:
            inner = schema_of(self.inner)
            schema = {"type": "array", "items": inner} if self.json_type == "array" else inner
        else:
            schema = msgspec.json.schema(self._type)
        return schema | {"description": text} if (text := self.about.description) else schema

    @property
    def expected(self) -> str:
        """Says what the field takes, as in "a whole number from 1 to 64"."""
        return _in_words(self.schema)

    def faults(self, value: Any) -> list[str]:
        if not (self.inner or self.about.read_later):
            try:
                check_storable(value)
            except JsonError as error:
                return [str(error)]
        if self.choices and not (isinstance(value, str) and value in self.choices):
            return [f"Must be {self.expected}.{suggest(str(value), self.choices)}"]
        try:
            msgspec.convert(value, self._type)
        except msgspec.ValidationError:
            if self.lists_text and isinstance(value, list):
                others = (n for n, item in enumerate(value, 1) if not isinstance(item, str))
                return [f"Item {number} must be a string." for number in others]
            such_as = f", such as {self.about.example}" if self.about.example else ""
            return [f"Must be {self.expected}{such_as}. {self.about.advice}".strip()]
        if self.inner and isinstance(value, list):
            faults = item_faults(self.inner.noun, map(self.inner.fault_list, value))
        else:
            faults = self.inner.fault_list(value) if self.inner else []
        return faults or list(self.about.rule(value) if self.about.rule else ())

    def built(self, value: Any) -> Any:
        """Numbers and objects stay as they were written, since digests are taken of them."""
        if self._typed and isinstance(value, list):
            return list(map(self._typed.of, value))
        if self._typed:
            return self._typed.of(value)
        return self._enum(value) if self._enum else value

    def written(self, value: Any) -> Any:
        if self._typed and isinstance(value, list):
            return [item.as_fields() for item in value]
        if self._typed:
            return value.as_fields()
        return str(value) if self._enum else value


class Spec(msgspec.Struct, frozen=True, rename="camel"):
    """Null means the same as leaving a key out. A subclass needs `dict=True` to cache anything."""

    noun: ClassVar[str] = "Item"
    """What a message calls one of a list of these."""

    @classmethod
    def from_fields(cls, given: Mapping[str, Any]) -> Self:
        """Builds one from what a user wrote, or raises InvalidInput with every fault."""
        if faults := cls.faults(given):
            raise InvalidInput(faults)
        return cls.of(given)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Builds one from fields that were validated before. Keys of other things are ignored."""
        fields, values = fields_of(cls), _unset(cls).copy()
        for key, value in given.items():
            if value is not None and (field := fields.get(key)):
                values[field.name] = field.built(value)
        return cls(**values)

    @classmethod
    def faults(cls, given: Mapping[str, Any]) -> Faults:
        fields = fields_of(cls)
        faults = field_faults(fields, given)
        faults |= {k: [REQUIRED] for k, f in fields.items() if f.required and given.get(k) is None}
        sound = cls.of({k: v for k, v in given.items() if k not in faults} if faults else given)
        for key, message in list(sound.conflicts(faults)):
            faults.setdefault(key, []).append(message)
        return faults

    @classmethod
    def fault_list(cls, given: Any) -> list[str]:
        """The faults of a value that stands inside another, as one list."""
        if not isinstance(given, dict):
            return [f"Must be a JSON object. Its keys are {', '.join(fields_of(cls))}."]
        faults = cls.faults(given)
        return [KeyFault(key, each) if key else each for key in faults for each in faults[key]]

    def conflicts(self, faulty: Container[str]) -> Iterable[tuple[str, str]]:
        """Gives a key and a message for each fault that involves more than one field.

        The fields whose keys are in `faulty` are unset. The key "" stands for the whole.
        """
        return ()

    def as_fields(self) -> dict[str, Any]:
        """The fields that are set, as JSON."""
        pairs = zip(fields_of(type(self)).values(), msgspec.structs.astuple(self), strict=True)
        return {field.key: field.written(value) for field, value in pairs if value is not None}

    def all_fields(self) -> dict[str, Any]:
        """Every field as JSON, with null for those that are not set."""
        return dict.fromkeys(fields_of(type(self))) | self.as_fields()

    def replace(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


@cache
def fields_of(*specs: type[Spec]) -> dict[str, Field]:
    """The fields of one specification, or of several that share a document, by their keys."""
    infos = (info for spec in specs for info in msgspec.structs.fields(spec))
    return {info.encode_name: Field(info) for info in infos}


def field_faults(fields: Mapping[str, Field], given: Mapping[str, Any]) -> Faults:
    """What is wrong with each key by itself."""
    faults = {}
    for key, value in given.items():
        if key not in fields:
            hint = suggest(str(key), fields) or f" The keys are {', '.join(fields)}."
            faults[clip(str(key))] = [f"Unknown key.{hint}"]
        elif value is not None and (found := fields[key].faults(value)):
            faults[key] = found
    return faults


def item_faults(noun: str, items: Iterable[Iterable[str]]) -> list[str]:
    """Puts each item's place in its list, counted from 1, before its messages."""
    return [f"{noun} {number}: {each}" for number, found in enumerate(items, 1) for each in found]


def schema_of(*specs: type[Spec]) -> Schema:
    fields = fields_of(*specs)
    properties = {k: f.schema if f.required else _or_null(f.schema) for k, f in fields.items()}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    required = [key for key, field in fields.items() if field.required]
    return schema | {"required": required} if required else schema


def _or_null(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], {"type": "null"}]}
    choices = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": [schema["type"], "null"]} | choices if "type" in schema else schema


@cache
def _unset(spec: type[Spec]) -> dict[str, None]:
    """Lets `conflicts` look at the sound fields of a value that lacks a required one."""
    return {field.name: None for field in fields_of(spec).values() if field.required}


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    return reduce(or_, (part for part in get_args(annotation) if part is not NoneType))


def _is_class(annotation: Any, parent: type) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, parent)


def _in_words(schema: Schema) -> str:
    if "anyOf" in schema:
        return ", or ".join(map(_in_words, schema["anyOf"]))
    if "enum" in schema:
        names = ", ".join(schema["enum"])
        return f"one of {names}" if len(schema["enum"]) > 1 else names
    words = _IN_WORDS.get(schema.get("type", ""), "any JSON value")
    if schema.get("items", {}).get("type") == "string":
        return f"{words} of strings"
    if "maxLength" in schema:
        return f"{words} of at most {schema['maxLength']} characters"
    low, above, high = map(schema.get, ("minimum", "exclusiveMinimum", "maximum"))
    if above is not None:
        return f"{words} above {above:,}" + ("" if high is None else f" and at most {high:,}")
    if low is not None:
        return f"{words}, {low:,} or more" if high is None else f"{words} from {low:,} to {high:,}"
    return words
