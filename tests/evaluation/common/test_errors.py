import pickle

import pytest

from evaluation.common.errors import InvalidInput, KeyFault, suggest


def test_invalid_input_reads_well_and_crosses_processes():
    error = pickle.loads(pickle.dumps(InvalidInput({"name": ["Too long."], "x": ["Unknown."]})))
    assert error.fields == {"name": ["Too long."], "x": ["Unknown."]}
    assert str(error) == "name: Too long. x: Unknown."


def test_a_fault_in_a_key_reads_as_text_and_keeps_its_parts():
    error = pickle.loads(pickle.dumps(InvalidInput({"rules": [KeyFault("mode", "No: never.")]})))
    assert str(error) == "rules: mode: No: never."
    [fault] = error.fields["rules"]
    assert (fault.key, fault.message) == ("mode", "No: never.")


@pytest.mark.parametrize("name", ["match_mode", "MATCH-MODE", "matchMod"])
def test_suggest_finds_the_nearest_name(name):
    assert suggest(name, ["strictJson", "matchMode"]) == " Did you mean 'matchMode'?"


def test_suggest_does_not_guess():
    assert suggest("colour", ["strictJson", "matchMode"]) == ""
