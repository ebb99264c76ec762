"""Fields that several models share."""

import json
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


class OrderedJSONField(models.Field):
    """JSON kept as text.

    PostgreSQL's jsonb reorders keys and respells numbers, which would change the prompt
    that a model sees and the digests of a case.
    """

    empty_values = (None,)

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else _ENCODER.encode(value)

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)


def between(low: int, high: int) -> list[Any]:
    return [MinValueValidator(low), MaxValueValidator(high)]


class Timestamped(models.Model):
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True


class Leased(models.Model):
    """Work that one process holds for as long as it keeps renewing the claim."""

    lease_token = models.CharField(max_length=32, null=True, editable=False)
    lease_expires_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True
