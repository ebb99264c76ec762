"""Checks that every row passes before it is written, whichever entrance it came through."""

from collections.abc import Mapping
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction

from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import JsonError, check_storable
from evaluation.common.specs import camel
from registry.errors import Duplicate, NotFound

Row = TypeVar("Row", bound=models.Model)


def validate(row: models.Model, more: Mapping[str, list[str]] | None = None) -> None:
    """Refuses what either database would refuse, so that both hold the same things."""
    faults = dict(more or {})
    for field in row._meta.concrete_fields:
        if not field.editable or field.is_relation or field.primary_key:
            continue
        value = getattr(row, field.attname)
        try:
            if isinstance(value, str | float | dict | list):
                check_storable(value)
            if isinstance(value, str) and not value.strip() and not field.blank:
                raise ValidationError("This field cannot be blank.")
            options = [option for option, _ in field.flatchoices]
            if options and value not in options:
                raise ValidationError(f"Must be one of {', '.join(options)}.")
            field.clean(value, row)
        except JsonError as error:
            faults.setdefault(camel(field.name), [str(error)])
        except ValidationError as error:
            faults.setdefault(camel(field.name), error.messages)
    if faults:
        raise InvalidInput(faults)


def save_unique(row: models.Model, *, field: str, message: str) -> None:
    """Leaves uniqueness to the database, which also sees a request racing this one."""
    try:
        with transaction.atomic():
            row.save()
    except IntegrityError:
        raise Duplicate(message, field=field) from None


def find(rows: models.QuerySet[Row, Any], pk: Any, *, field: str | None = None) -> Row:
    row = rows.filter(pk=pk).first()
    if row is None:
        kind = str(rows.model._meta.verbose_name).capitalize()
        place = " in this workflow" if hasattr(rows.model, "workflow") else ""
        raise NotFound(f"{kind} {pk} was not found{place}.", field=field)
    return row
