import pickle

import pytest

from evaluation.common.errors import InvalidInput, suggest


def test_invalid_input_reads_well_and_crosses_processes():
    error = pickle.loads(pickle.dumps(InvalidInput({"name": ["Too long."], "x": ["Unknown."]})))
    assert error.fields == {"name": ["Too long."], "x": ["Unknown."]}
    assert str(error) == "name: Too long. x: Unknown."


@pytest.mark.parametrize("name", ["match_mode", "MATCH-MODE", "matchMod"])
def test_suggest_finds_the_nearest_name(name):
    assert suggest(name, ["strictJson", "matchMode"]) == " Did you mean 'matchMode'?"


def test_suggest_does_not_guess():
    assert suggest("colour", ["strictJson", "matchMode"]) == ""
