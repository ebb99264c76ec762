import itertools

import pytest

from tests.registry.api.support import BAD, GOOD, asked, by_case, part


@pytest.fixture(params=["batch", "baseline"])
def compare(request, api):
    """Compares a new batch with one in which all eight cases passed five times."""
    flow = api.flow(cases="abcdefgh")
    old = flow.batch(repeats=5)
    flow.create("/baselines", {"name": "main", "batchId": old["id"]})
    path = {
        "batch": f"/evaluation-batches/compare?baselineBatchId={old['id']}&",
        "baseline": "/baselines/main/compare?",
    }[request.param]
    return flow, lambda batch: f"{path}candidateBatchId={batch['id']}"


def test_only_the_strict_gate_fails_on_one_bad_repeat(compare, model):
    flow, path = compare
    turns = itertools.chain([BAD], itertools.repeat(GOOD))
    model.answer = lambda call: next(turns) if asked(call) == "a" else GOOD
    batch = flow.batch(repeats=5)

    strict, significant = flow.get(path(batch)), flow.get(path(batch) + "&gate=significant")

    assert part(strict, "gate", "outcome", "verdict") == ("strict", "REGRESSED", "REGRESSED")
    assert part(significant, "outcome", "verdict") == ("REGRESSED", "HOLDS")
    assert strict["statistics"] == significant["statistics"]
    assert [case["name"] for case in strict["statistics"]["flakyCases"]] == ["a"]
    assert part(strict["caseComparisons"][0], "candidatePasses", "candidateRuns") == (4, 5)


def test_the_significant_gate_fails_on_a_broken_case(compare, model):
    flow, path = compare
    model.answer = by_case(c=BAD)
    address = path(flow.batch(repeats=5)) + "&gate=significant"

    result = flow.get(address)

    assert result["verdict"] == "REGRESSED"
    assert [case["name"] for case in result["statistics"]["worseCases"]] == ["c"]
    assert flow.get(address + "&alpha=0.001")["verdict"] == "NO_VERDICT"
    for bad in ("&alpha=0.9", "&alpha=nan", "&gate=loose", "&gates=strict"):
        flow.refused(400, "GET", address + bad)
