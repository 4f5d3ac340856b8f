import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.backends.remote.prefixes import Prefixes
from ape.backends.remote.routes.chat import in_blocks
from ape.core.requests import GenerateRequest, Message
from ape.report.costs import format_usage
from tests.backends.remote.billing import RULES, billed_search
from tests.backends.remote.server import error, prompt_of

LONG = "Mind this rule.\n" * 200


@pytest.mark.parametrize(("model", "inline"), [*zip(RULES, (True, False), strict=True)])
def test_a_search_on_a_long_prompt_costs_a_third_and_the_ledger_is_the_bill(model, inline):
    estimate, result, cache = billed_search(model, 120, inline, demos={"max": 0})
    assert result.usage.cost_usd == pytest.approx(cache.usd) and cache.usd <= cache.list_usd / 3
    assert result.usage.saved_usd == pytest.approx(cache.list_usd - cache.usd)
    assert estimate.usage.saved_usd > estimate.usage.cost_usd > 0
    assert "prompt caching saved" in format_usage(result.usage)
    serving = result.test.baseline_per_thousand
    assert serving.cost_usd == pytest.approx(serving.tokens * 0.1 / 1e6, rel=0.02)


pieces = st.lists(st.sampled_from([LONG, "a", "b\n", " ", "\0", "é" * 900]), max_size=4).map(
    "".join
)


@given(st.lists(st.tuples(pieces, pieces), max_size=8))
def test_a_group_shares_its_prefix_and_marking_changes_no_text(texts):
    requests = [GenerateRequest((Message("system", a), Message("user", b))) for a, b in texts]
    groups = list(Prefixes().groups(requests))
    assert len({at for group in groups for at in group.positions}) == sum(
        len(g.positions) for g in groups
    )
    for group in groups:
        chats = [[text.replace("\0", " ") for text in texts[at]] for at in group.positions]
        assert (
            len({(*c[: group.message], c[group.message][: group.characters]) for c in chats}) == 1
        )
        text = texts[group.positions[0]][group.message]
        content = in_blocks(
            {"role": "user", "content": text, "shared": group.characters}, "text", {}
        )["content"]
        assert (
            content if isinstance(content, str) else "".join(b["text"] for b in content)
        ) == text


def test_a_gateway_that_refuses_the_marks_gets_none(server, connect):
    refusal = error(400, "Unknown parameter.", param="prompt_cache_options")
    server.script = lambda body: refusal if "prompt_cache_options" in body else None
    connect("gpt-6-luna").generate([GenerateRequest(f"{LONG}{n}") for n in range(5)])
    assert server.calls == 6 and server.sent[-1][1]["messages"][0]["content"] == prompt_of(
        server.bodies[-1]
    )


def test_samples_of_one_input_share_the_prompts_prefix_and_write_none_of_their_own():
    chats = [(Message("system", LONG), Message("user", f"{n} words " * 100)) for n in range(9)]
    [group] = Prefixes().groups([GenerateRequest(chat) for chat in chats * 3])
    assert (len(group.positions), group.message, group.characters) == (27, 0, len(LONG))


def test_on_the_responses_api_a_prefix_that_ends_with_a_demo_is_marked_before_it(server, connect):
    demo = (Message("system", LONG), Message("user", "a"), Message("assistant", "b"))
    requests = [GenerateRequest((*demo, Message("user", f"{n}"))) for n in range(3)]
    connect("gpt-6-luna", api="responses").generate(requests)
    assert "prompt_cache_breakpoint" in server.sent[-1][1]["input"][1]["content"][0]
