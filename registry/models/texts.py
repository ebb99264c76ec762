"""Large texts, each stored once, and the fields whose columns refer to them.

Such a column holds either its whole value, or `MARK` and then the value with a reference in place
of each shared part. `services.texts` writes the second form. The attribute is always whole.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from django.db import models
from django.db.models.query_utils import DeferredAttribute
from django.utils.functional import SimpleLazyObject

from registry.errors import NotFound
from registry.models.base import OrderedJSONField
from registry.text_parts import Part, escape

# Control characters, because PostgreSQL cannot store NUL.
MARK = "\x1c\x1e\x1d\x1f\x1d\x1c\x1f\x1e"
SEPARATOR = "\x1f"
# Ids are written as subscripts, so that a search for a number does not find a reference.
_WRITE_ID = str.maketrans("-0123456789", "₋₀₁₂₃₄₅₆₇₈₉")
_READ_ID = {subscript: digit for digit, subscript in _WRITE_ID.items()}
TEXTS_A_QUERY = 500


class Text(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    content = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Text {self.pk}"


class PackedColumn(str):
    """A column's text with references, to be written as it is."""

    @classmethod
    def of(cls, parts: Iterable[Part], ids: Mapping[str, int]) -> "PackedColumn":
        """`ids` are those of the shared texts. A negative id stands for the text JSON-escaped."""
        pieces = [MARK]
        for part in parts:
            if part.shared:
                reference = -ids[part.text] if part.escaped else ids[part.text]
                pieces += [SEPARATOR, str(reference).translate(_WRITE_ID), SEPARATOR]
            else:
                pieces.append(part.text)
        return cls("".join(pieces))


class _TextGroup:
    """The texts that neighbouring rows of one query need, fetched when the first is read."""

    def __init__(self) -> None:
        self.ids: set[int] = set()

    @property
    def is_closed(self) -> bool:
        return "texts" in vars(self) or len(self.ids) >= TEXTS_A_QUERY

    @cached_property
    def texts(self) -> dict[int, str]:
        return dict(Text.objects.filter(pk__in=self.ids).values_list("pk", "content"))

    def add(self, column: str) -> Callable[[], str]:
        """Notes the column's references, and returns a function that gives its whole text."""
        first, *rest = column.removeprefix(MARK).split(SEPARATOR)
        references = [int(each.translate(_READ_ID)) for each in rest[::2]]
        self.ids.update(map(abs, references))

        def whole() -> str:
            pieces = [first]
            for reference, following in zip(references, rest[1::2], strict=True):
                if (text := self.texts.get(abs(reference))) is None:
                    raise NotFound("This row was pruned while it was being read.")
                pieces += [escape(text) if reference < 0 else text, following]
            return "".join(pieces)

        return whole


class _Unread(SimpleLazyObject):
    """A value whose texts are not fetched yet. `values_list` hands it out in place of the value."""

    def read(self) -> Any:
        return vars(self)["_setupfunc"]()


class _WholeValue(DeferredAttribute):
    def __get__(self, instance: Any, cls: Any = None) -> Any:
        value = super().__get__(instance, cls)
        if type(value) is _Unread:
            value = instance.__dict__[self.field.attname] = value.read()
        return value

    def __set__(self, instance: Any, value: Any) -> None:
        instance.__dict__[self.field.attname] = value


class SharesTexts(models.Field):
    """A field that refers to shared texts, which its model lists in a many-to-many `texts`."""

    descriptor_class = _WholeValue

    def parse(self, text: str) -> Any:
        return text

    def get_prep_value(self, value: Any) -> Any:
        return str(value) if isinstance(value, PackedColumn) else super().get_prep_value(value)

    def get_db_converters(self, connection: Any) -> list[Any]:
        """Django asks once for each query, which lets that query's rows share a group."""
        group = _TextGroup()

        def convert(column: str | None, *_: Any) -> Any:
            nonlocal group
            if column is None:
                return None
            if not column.startswith(MARK):
                return self.parse(column)
            if group.is_closed:
                group = _TextGroup()
            whole = group.add(column)
            return _Unread(lambda: self.parse(whole()))

        return [convert]


class SharedTextField(SharesTexts, models.TextField):
    pass


class SharedJSONField(SharesTexts, OrderedJSONField):
    def parse(self, text: str) -> Any:
        return json.loads(text)
