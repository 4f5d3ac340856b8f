"""What a model's tokens cost, from genai-prices or from the user."""

from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

import genai_prices
from genai_prices.types import ModelPrice

from ape.backends.openai.options import OpenAIOptions


class Tariff:
    def __init__(self, rates: ModelPrice) -> None:
        self._rates = rates
        self.cost = lru_cache(maxsize=4096)(self._cost)

    def most(self, input_tokens: int, output_tokens: int) -> float:
        """The highest bill for a call of this size: writing a prompt to a cache can cost extra."""
        return max(
            self.cost(input_tokens, output_tokens),
            self.cost(input_tokens, output_tokens, 0, input_tokens),
        )

    def _cost(
        self, input_tokens: int, output_tokens: int, read: int = 0, written: int = 0
    ) -> float:
        read = min(read, input_tokens)
        usage = genai_prices.Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=min(written, input_tokens - read),
        )
        return float(self._rates.calc_price(usage)["total_price"])


def find_tariff(model: str, base_url: str, options: OpenAIOptions) -> Tariff | None:
    """The user's price, else the provider's at `base_url`, else OpenAI's for its own model."""
    if price := options.price:
        return Tariff(
            ModelPrice(input_mtok=Decimal(str(price.input)), output_mtok=Decimal(str(price.output)))
        )
    tier = options.extra_body.get("service_tier")
    context = {"service_tier": tier} if isinstance(tier, str) else None
    usage = genai_prices.Usage()
    with suppress(LookupError):
        listed = genai_prices.calc_price(
            usage, model, provider_api_url=base_url, price_context=context
        )
        return Tariff(listed.model_price)
    # Closed weights cannot be self-hosted, so their name at another address means a gateway.
    if "gpt-oss" not in model.lower():
        with suppress(LookupError):
            listed = genai_prices.calc_price(
                usage, model, provider_id="openai", price_context=context
            )
            return Tariff(listed.model_price)
    return None
