"""What a provider's prompt cache saves in a search on a prompt of 2,000 tokens.

python -m benchmarks.servers.prompt_caching
"""

from itertools import product
from tempfile import TemporaryDirectory

from benchmarks.markdown import table
from tests.backends.remote.billing import RULES, billed_search


def main() -> None:
    rows = []
    for model, inline in product(RULES, (False, True)):
        with TemporaryDirectory() as folder:
            estimate, result, cache = billed_search(model, inline=inline, out=folder)
        dollars = (cache.list_usd, cache.usd, result.usage.cost_usd, estimate.usage.cost_usd)
        place = "one user message" if inline else "system message"
        share = f"{cache.usd / cache.list_usd:.0%}"
        rows.append(
            (model, place, f"{result.usage.calls:,}", *(f"${x:.4f}" for x in dollars), share)
        )
    print(
        table(["model", "prompt", "calls", "uncached", "bill", "ledger", "dry run", "share"], rows)
    )


if __name__ == "__main__":
    main()
