"""A search on a long prompt, against a server that bills by a provider's cache rules."""

import ape
from tests.backends.remote.protocols import PromptCache
from tests.backends.remote.server import Server, tokenize
from tests.house_rules import Router, house_prompt, rule_writer, tickets

RULES = {
    "openai:gpt-6-luna": (1024, 0.1, 0.5, 0.01, 0.125),
    "anthropic:claude-haiku-5-5": (512, 0.1, 0.5, 0.01, 0.125),
}
"""The shortest cached prefix, and the prices of input, output, reads and writes."""
PROMPT = house_prompt(
    *(f"Do not discuss case {n} with anyone outside the firm." for n in range(115))
)


class Shop(Server):
    def text_for(self, prompt, body):
        if "Reply with" in prompt[-900:] and "Input: Ticket" in prompt and "mistakes" in prompt:
            return rule_writer().write(prompt, self.calls)
        return Router().reply(prompt) if "Ticket " in prompt else "Think."


def billed_search(model, rows=300, inline=False, **settings):
    """The dry run, the result and the server's cache. `inline` puts the input into the prompt."""
    is_implicit = model.startswith("openai")
    cache = PromptCache(lambda text: len(tokenize(text)), *RULES[model], is_implicit=is_implicit)
    with Shop(cache=cache, latency=0.005) as server:
        given = {"model": model, "model_options": {"base_url": server.url}, "objective": "mean"}
        given |= {"prompt": PROMPT + "\n{input}" * inline, "cache": False, **settings}
        return ape.estimate(tickets(rows), **given), ape.search(tickets(rows), **given), cache
