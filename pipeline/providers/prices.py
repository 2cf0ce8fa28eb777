"""Prices from the config, or else from the list that ships inside genai-prices."""

from contextlib import suppress
from typing import TYPE_CHECKING

from inforsi.pipeline.core.settings import ModelSettings, Price
from inforsi.pipeline.providers.reply import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_MILLION = 1_000_000
# Behind a proxy the URL names no provider, but the preset still does.
_PROVIDERS = {"openai": "openai", "glm": "zai", "deepseek": "deepseek"}
# Below every tier threshold, so that the price list returns its base rates.
_SAMPLE_TOKENS = 1000


def get_price(settings: ModelSettings) -> Price | None:
    """Return the current base rates, all non-null, or None if they are unknown."""
    configured = settings.price
    input_rate = (
        _get_list_rate(settings, Usage(_SAMPLE_TOKENS, 0, 0, 0))
        if configured.input is None
        else configured.input
    )
    output_rate = (
        _get_list_rate(settings, Usage(0, 0, 0, _SAMPLE_TOKENS))
        if configured.output is None
        else configured.output
    )
    if input_rate is None or output_rate is None:
        return None
    cached_rate = configured.cached_input
    if cached_rate is None and configured.input is None:
        cached_rate = _get_list_rate(settings, Usage(_SAMPLE_TOKENS, _SAMPLE_TOKENS, 0, 0))
    return Price(
        input=input_rate,
        cached_input=input_rate if cached_rate is None else cached_rate,
        output=output_rate,
    )


def calculate_cost(settings: ModelSettings, usage: Usage) -> float | None:
    if usage.input is None or usage.output is None:
        return None
    if all(rate is None for _, rate in settings.price):
        # The price list also covers tiers, off-peak hours and cache writes.
        list_price = _calculate_list_price(settings, usage)
        return None if list_price is None else float(list_price.total_price)
    if (price := get_price(settings)) is None:
        return None
    cached = usage.cached or 0
    parts = (
        (usage.input - cached, price.input),
        (cached, price.cached_input),
        (usage.output, price.output),
    )
    return sum(tokens * rate for tokens, rate in parts if rate is not None) / _MILLION


def _get_list_rate(settings: ModelSettings, sample: Usage) -> float | None:
    list_price = _calculate_list_price(settings, sample)
    return None if list_price is None else float(list_price.total_price * _MILLION / _SAMPLE_TOKENS)


def _calculate_list_price(settings: ModelSettings, usage: Usage) -> "PriceCalculation | None":
    if settings.name is None:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cached or 0,
        cache_write_tokens=usage.cache_written or 0,
        output_tokens=usage.output,
    )
    # Never look up by model name alone: hosts of the same model charge different prices.
    with suppress(LookupError):
        url = settings.base_url or ""
        return genai_prices.calc_price(counts, settings.name, provider_api_url=url)
    if provider := _PROVIDERS.get(settings.preset):
        with suppress(LookupError):
            return genai_prices.calc_price(counts, settings.name, provider_id=provider)
    return None
