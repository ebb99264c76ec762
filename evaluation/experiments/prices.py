"""What tokens cost: the user's own `pricing`, or else the vendor's list in genai-prices.

That package takes longer to load than a small run takes. So it is loaded only for a hosted model,
and what it says of one is kept on disk for the day.
"""

import importlib.util
import os
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache, partial
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from evaluation.common.digests import short_digest
from evaluation.common.files import replace_files
from evaluation.common.specs import Spec, about

Price = TypeVar("Price")

_MAX_PRICE = 10**12  # Beyond any currency, and low enough that a cost stays finite.
# One vendor is cheaper by night, which must not make one run look cheaper than another.
_TIME_OF_DAY = time(8, tzinfo=UTC)


class Rates(NamedTuple):
    """The prices of a million tokens, in a call that has more input tokens than `above`."""

    input: float
    output: float
    cached: float
    written: float
    written_for_an_hour: float
    above: int = -1
    search: float | None = 0
    """The fee for a million searches of the web, or None if it is not listed."""


class Pricing(Spec, frozen=True):
    """The prices of a million tokens, in any one currency."""

    input_per_million: Annotated[
        float, about("For input. Give 0 if it is free.", ge=0, le=_MAX_PRICE)
    ]
    output_per_million: Annotated[float, about("For output.", ge=0, le=_MAX_PRICE)]
    cached_input_per_million: Annotated[
        float | None, about("For input that the server had cached.", ge=0, le=_MAX_PRICE)
    ] = None
    cache_write_per_million: Annotated[
        float | None,
        about(
            "For input that it wrote to its cache. The default is 1.25 times the input's price.",
            ge=0,
            le=_MAX_PRICE,
        ),
    ] = None
    hour_cache_write_per_million: Annotated[
        float | None,
        about(
            "For input that it caches for an hour. The default is twice the input's price.",
            ge=0,
            le=_MAX_PRICE,
        ),
    ] = None

    @property
    def rates(self) -> Rates:
        of_input = self.input_per_million
        return Rates(
            of_input,
            self.output_per_million,
            _or(self.cached_input_per_million, of_input),
            _or(self.cache_write_per_million, of_input * 1.25),
            _or(self.hour_cache_write_per_million, of_input * 2),
        )


def today() -> date:
    return datetime.now(UTC).date()


@lru_cache(maxsize=1024)
def listed_rates(vendor: str, model: str, day: date) -> tuple[Rates, ...]:
    """A model's rates in US dollars, for the largest calls first. An unknown model has none."""
    import platformdirs

    package = str(getattr(importlib.util.find_spec("genai_prices"), "origin", ""))
    edition = f"{package} {os.stat(package).st_ctime_ns} {day}"
    name = short_digest([vendor, model])
    path = platformdirs.user_cache_path("evalreg", False) / "prices" / f"{name}.json"
    with suppress(OSError, msgspec.DecodeError):
        kept_for, rates = msgspec.json.decode(path.read_bytes(), type=tuple[str, tuple[Rates, ...]])
        if kept_for == edition:
            return rates
    rates = _look_up(vendor, model, day)
    with suppress(OSError):
        replace_files({path: msgspec.json.encode([edition, rates])})
    return rates


def _look_up(vendor: str, model: str, day: date) -> tuple[Rates, ...]:
    from genai_prices import Usage, calc_price
    from genai_prices.types import TieredPrices

    vendor, _, tier = vendor.partition("/")
    if vendor == "openai" and "gpt-oss" in model.lower():
        return ()  # OpenAI does not serve its open weights, so this is someone else's server.
    when = datetime.combine(day, _TIME_OF_DAY)
    find = partial(calc_price, Usage(), model, provider_id=vendor, genai_request_timestamp=when)
    try:
        usual = find().model_price
    except LookupError:
        return ()
    listed = usual
    if tier:
        listed = find(price_context={"service_tier": tier, "speed": tier}).model_price
    if tier not in ("", "flex") and listed == usual:
        return ()  # The list does not know how much more this tier costs.
    fee = listed.web_searches_kcount
    search = 1000 * float(fee) if isinstance(fee, Decimal) else None
    output = Decimal(0) if "embed" in model else listed.output_mtok
    if listed.input_mtok is None or output is None:
        return ()
    if listed.requests_kcount or listed.output_reasoning_mtok:
        return ()  # The tokens that an answer keeps would give only a part of its cost.
    written = _or(listed.cache_write_mtok, listed.input_mtok)
    prices = [
        price if isinstance(price, TieredPrices) else TieredPrices(price, [])
        for price in (
            listed.input_mtok,
            output,
            _or(listed.cache_read_mtok, listed.input_mtok),
            written,
            _or(listed.cache_write_1h_mtok, written),
        )
    ]

    def rates_above(size: int) -> Rates:
        reached = ([p.base, *(t.price for t in p.tiers if t.start <= size)] for p in prices)
        return Rates._make([*(float(each[-1]) for each in reached), size, search])

    sizes = {-1, *(tier.start for price in prices for tier in price.tiers)}
    return tuple(map(rates_above, sorted(sizes, reverse=True)))


def _or(given: Price | None, default: Price) -> Price:
    return default if given is None else given
