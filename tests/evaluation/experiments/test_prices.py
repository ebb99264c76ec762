import random
import subprocess
import sys
from datetime import UTC, date, datetime

import genai_prices
import pytest

from evaluation.experiments import prices
from evaluation.experiments.settings import Settings
from evaluation.experiments.spending import Billing, packed, unpacked
from providers import CallUsage, Step

DAY = date(2026, 12, 1)
FLAT = {"inputPerMillion": 1, "outputPerMillion": 1}
MILLION = CallUsage(1, 1_000_000, 0)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    prices.listed_rates.cache_clear()
    return tmp_path / "evalreg" / "prices"


def cost(*steps, **settings):
    billing = Billing.of(Settings.of({"provider": "PYTHON", "modelName": "m"} | settings))
    spends = billing.spends(CallUsage.total([step.usage for step in steps]), steps)
    return billing.cost(unpacked(packed(spends)), DAY)


def call(vendor, model, usage=MILLION):
    return Step((), usage, model, vendor=vendor, observed=True)


def test_an_embedding_costs_its_input():
    assert cost(call("openai", "text-embedding-3-large")) == 0.13


def test_a_tier_of_service_has_its_own_prices_or_none():
    assert cost(call("openai/priority", "gpt-5")) == 2 * cost(call("openai", "gpt-5"))
    fast, usual = (call(name, "claude-opus-5-6") for name in ("anthropic/fast", "anthropic"))
    assert cost(fast) > cost(usual)
    assert cost(call("anthropic/fast", "claude-sonnet-4-5")) is None


def test_a_search_of_the_web_has_a_fee():
    step = Step((), MILLION, "gpt-5", vendor="openai", observed=True, searches=3)
    assert cost(step, step) == 2 * (1.25 + 0.03)


def test_calls_that_were_added_up_cost_what_the_package_says_of_each():
    chance, steps, expected = random.Random(1), [], 0
    models = [("anthropic", "claude-sonnet-4-5"), ("openai", "gpt-5.4"), ("azure", "gpt-4o")]
    for _ in range(120):
        vendor, model = chance.choice(models)
        sent = chance.choice([900, 32_000, 150_000, 200_000, 200_001, 272_000, 272_001, 600_000])
        read, written, output = (chance.randrange(400) for _ in range(3))
        steps.append(call(vendor, model, CallUsage(1, sent, output, read, written, written // 2)))
        usage = genai_prices.Usage(
            input_tokens=sent,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=written // 2,
        )
        when = datetime(2026, 12, 1, 8, tzinfo=UTC)
        priced = genai_prices.calc_price(
            usage, model, provider_id=vendor, genai_request_timestamp=when
        )
        expected += priced.total_price

    assert cost(*steps) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize(
    ("step", "settings", "expected"),
    [
        (call(None, None), {"provider": "OPENAI", "modelName": "gpt-4o"}, 2.5),
        (call("openai", "gpt-4o-mini"), {"provider": "OPENAI", "modelName": "gpt-4o"}, 0.15),
        (call("openai", "qwen3"), {"provider": "OPENAI", "modelName": "gpt-4o"}, None),
        (call("openai", "gpt-oss-20b"), {"provider": "OPENAI"}, None),
        (call(None, "gpt-4o"), {"provider": "OLLAMA"}, None),
        (call(None, "gpt-4o"), {"provider": "OPENAI", "endpoint": "mine"}, None),
        (call("openai", "gpt-4o"), {"pricing": FLAT}, 1),
        (call("openai", "gpt-4o", CallUsage(1, 5, None)), {}, None),
    ],
)
def test_whose_price_applies(step, settings, expected):
    assert cost(step, **settings) == expected


def test_one_unknown_model_leaves_the_whole_cost_unknown():
    assert cost(call("openai", "gpt-4o"), call(None, "qwen3")) is None


def test_the_package_is_loaded_once_a_day_and_a_damaged_cache_is_replaced(cache):
    def loads(day):
        script = (
            "import sys, datetime; from evaluation.experiments.prices import listed_rates;"
            f"assert listed_rates('openai', 'gpt-4o', {day!r})[0].input == 2.5;"
            "sys.exit(7 * ('genai_prices' in sys.modules))"
        )
        return {0: False, 7: True}[subprocess.run([sys.executable, "-c", script]).returncode]

    prices.listed_rates("openai", "gpt-4o", DAY)
    assert not loads(DAY)
    assert loads(DAY.replace(day=2))

    (kept,) = cache.iterdir()
    kept.write_text("[")
    prices.listed_rates.cache_clear()
    assert prices.listed_rates("openai", "gpt-4o", DAY)[0].input == 2.5
