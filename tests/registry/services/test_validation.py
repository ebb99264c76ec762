"""The admin and the commands reach the services without passing the API's parser."""

import pytest

from evaluation.common.errors import InvalidInput
from tests.factories import BatchFactory, CaseFactory


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"temperature": float("nan")}, "temperature"),
        ({"model_name": "a\x00"}, "modelName"),
        ({"model_name": "x" * 121}, "modelName"),
        ({"run_config": {"note": "\ud800"}}, "runConfig"),
        ({"provider": "OTHER"}, "provider"),
    ],
)
def test_both_databases_refuse_the_same_values(db, fields, name):
    with pytest.raises(InvalidInput) as refusal:
        BatchFactory(workflow=CaseFactory().workflow, **fields)
    assert refusal.value.fields.keys() == {name}
