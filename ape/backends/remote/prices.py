"""What a model's tokens cost, from genai-prices or from the user."""

from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial

import genai_prices
from genai_prices.types import ModelPrice

from ape.backends.remote.families import Family
from ape.backends.remote.options import RemoteOptions
from ape.backends.remote.providers import PROVIDERS
from ape.core.replies import Usage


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

    def usage(self, input_tokens: int, output_tokens: int, read: int, written: int) -> Usage:
        """Of the input, `read` came from the provider's cache and `written` went into it."""
        cost = self.cost(input_tokens, output_tokens, read, written)
        return Usage(
            1, input_tokens, output_tokens, cost, self.cost(input_tokens, output_tokens) - cost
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


def find_tariff(model: str, family: Family, base_url: str, options: RemoteOptions) -> Tariff | None:
    """The user's price, else the provider's at `base_url`, else the maker's for a closed model."""
    if price := options.price:
        rates = {"input_mtok": price.input, "output_mtok": price.output}
        return Tariff(ModelPrice(**{name: Decimal(str(rate)) for name, rate in rates.items()}))
    tier = options.extra_body.get("service_tier")
    context = {"service_tier": tier} if isinstance(tier, str) else None
    listed = partial(genai_prices.calc_price, genai_prices.Usage(), price_context=context)
    with suppress(LookupError):
        return Tariff(listed(model, provider_api_url=base_url).model_price)
    # Closed weights cannot be self-hosted, so their name at another address means a gateway.
    if "gpt-oss" not in model.lower():
        price_list = PROVIDERS[family.maker or "openai"].price_list
        with suppress(LookupError):
            return Tariff(listed(family.name or model, provider_id=price_list).model_price)
    return None
