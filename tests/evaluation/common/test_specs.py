from enum import StrEnum
from typing import Annotated, Any, Literal

import pytest
from jsonschema import Draft7Validator
from msgspec import Meta

from evaluation.common.errors import InvalidInput
from evaluation.common.specs import Spec, about, not_blank, schema_of


class Size(StrEnum):
    SMALL = "SMALL"
    LARGE = "LARGE"


class Line(Spec, frozen=True):
    noun = "Line"
    sku: Annotated[str, about("What is bought.", rule=not_blank, max_length=5)]
    unit_price: Annotated[float | None, about("What one costs.", gt=0, le=1000)] = None


class Order(Spec, frozen=True):
    lines: Annotated[list[Line], about("What is ordered.", example="[{sku: a}]")]
    size: Size = Size.SMALL
    boxes: Annotated[int, Meta(ge=1)] | Literal["auto"] = 1
    gift: Annotated[dict[str, Any] | None, about("A free line.", like=Line)] = None
    notes: list[str] | None = None

    def conflicts(self, faulty):
        if self.gift and self.size is Size.SMALL and "size" not in faulty:
            yield "gift", "It needs a large box."


SOUND = {"lines": [{"sku": "a", "unitPrice": 2}], "size": "LARGE", "boxes": "auto"}


def test_a_value_is_typed_and_comes_back_as_it_was_written():
    given = SOUND | {"gift": {"unitPrice": 1.0, "sku": "b"}}
    order = Order.from_fields(given | {"notes": None})

    assert (order.lines[0].unit_price, order.size) == (2, Size.LARGE)
    assert repr(order.as_fields()) == repr(given)
    assert order.all_fields() == given | {"notes": None}
    assert order.replace(boxes=2).boxes == 2


def test_every_fault_is_reported_at_once_with_its_place_and_the_near_miss():
    lines = [{"sku": "a"}, {"sku": " ", "unit_price": 1}, {"unitPrice": 0}, 7]

    with pytest.raises(InvalidInput) as refused:
        Order.from_fields({"lines": lines, "size": "large", "boxes": 0, "note": [], "notes": [1]})

    assert refused.value.fields == {
        "lines": [
            "Line 2: sku: Must not be blank.",
            "Line 2: unit_price: Unknown key. Did you mean 'unitPrice'?",
            "Line 3: unitPrice: Must be a number above 0 and at most 1,000.",
            "Line 3: sku: This field is required.",
            "Line 4: Must be a JSON object. Its keys are sku, unitPrice.",
        ],
        "size": ["Must be one of SMALL, LARGE. Did you mean 'LARGE'?"],
        "boxes": ["Must be a whole number, 1 or more, or auto."],
        "note": ["Unknown key. Did you mean 'notes'?"],
        "notes": ["Item 1 must be a string."],
    }


def test_a_conflict_is_reported_beside_other_faults():
    assert Order.faults({"lines": {}, "gift": {"sku": "b"}}) == {
        "lines": ["Must be a list, such as [{sku: a}]."],
        "gift": ["It needs a large box."],
    }


@pytest.mark.parametrize("line", [{"sku": "\0"}, {"sku": "a", "unitPrice": float("nan")}])
def test_what_a_database_would_change_is_refused(line):
    assert list(Order.faults({"lines": [line]})) == ["lines"]


@pytest.mark.parametrize("key", ["lines", "size", "boxes", "gift", "notes", "other"])
@pytest.mark.parametrize(
    "value", [None, True, 0, 2, 1.5, "auto", "LARGE", [], ["a"], [{"sku": "abcdef"}], {"sku": "a"}]
)
def test_the_schema_accepts_what_the_validation_does(key, value):
    given = SOUND | {key: value}

    assert Draft7Validator(schema_of(Order)).is_valid(given) == (not Order.faults(given))
