"""From a server's reply to APE's."""

import re
from collections.abc import Sequence

from ape.backends.remote.wire import ChatMessage, Completion, TokenDetails
from ape.core.replies import Failure, FinishReason, Generation, Likelihood, Usage, cut_at_stop
from ape.core.tools import read_calls, write_calls

_THINKING = re.compile(
    r"\A(?:\s*+<think>.*?(?:</think>|\Z)|\s*+\[THINK].*?(?:\[/THINK]|\Z)"
    r"|(?:(?!<think>|\[THINK]).)*?(?:</think>|\[/THINK]))",
    re.DOTALL,
)
"""A block that opens the reply, or that the chat template opened. Other tags may be asked for."""
_NO_BOUNDARY = "the server's tokens do not show where the continuation starts"
_UNSEEN_TOKENS = 4
"""A stop and the end of a turn take some."""


def shows_reasoning(completion: Completion, begun: str = "") -> bool:
    choice, counts, text = completion.choices[0], completion.counts, _text(completion, begun)
    message = choice.message or ChatMessage()
    is_cut = choice.finish_reason == "length"
    if begun and not message.content and text:
        return is_cut  # Only a whole reply tells a continuation from thought.
    details = counts.completion_tokens_details or TokenDetails()
    # Some services hide it wholly, and only bill for far more than they show.
    unseen = (counts.completion_tokens or 0) - 2 * len(text.encode())
    is_hidden = unseen > _UNSEEN_TOKENS or (is_cut and not text)
    return bool(
        details.reasoning_tokens
        or message.reasoning
        or message.reasoning_content
        or counts.output_tokens > (counts.completion_tokens or 0)
        or (is_hidden and choice.text is None and not message.tool_calls)
        or _THINKING.match(text)
    )


def has_calls(completion: Completion) -> bool:
    return bool((message := completion.choices[0].message) and message.tool_calls)


def read_generation(
    completion: Completion, usage: Usage, stops: Sequence[str], begun: str, *, repeats: bool = True
) -> Generation:
    """The new, visible text, cut at the first stop whether or not the server applied it.

    A server such as llama.cpp `repeats` a begun reply.
    """
    choice = completion.choices[0]
    if (choice.message and choice.message.refusal) or choice.finish_reason == "content_filter":
        return Generation("", "refusal", usage)
    finish: FinishReason = "length" if choice.finish_reason == "length" else "end"
    if calls := read_calls(choice.message and choice.message.tool_calls):
        return Generation(write_calls(calls), finish, usage)
    text = _text(completion, begun).removeprefix(begun * repeats)
    if shows_reasoning(completion, begun):
        text = _THINKING.sub("", text, count=1).lstrip()  # A blank line after it is not a stop.
    text, stopped = cut_at_stop(text, stops)
    return Generation(text, "stop" if stopped else finish, usage)


def read_likelihood(
    completion: Completion, usage: Usage, context: str, continuation: str
) -> Likelihood | Failure:
    """Sum the echoed log-probabilities of the tokens that overlap `continuation`.

    Tokens are counted from the end, since offsets are absent on SGLang and shifted on vLLM. A
    character split over tokens does not come back whole, so only ASCII is compared.
    """
    echoed = completion.choices[0].logprobs
    tokens, logprobs = (echoed and echoed.tokens) or [], (echoed and echoed.token_logprobs) or []
    generated = completion.counts.completion_tokens
    end = start = len(tokens) - (1 if generated is None else generated)
    wanted, tail = _ascii(continuation), ""
    while start > 0 and len(tail) < len(wanted):
        start -= 1
        tail = _ascii(tokens[start]) + tail
    if len(tokens) != len(logprobs) or not tail.endswith(wanted):
        return Failure("the server did not echo the text that it was to score")
    if not continuation[0].isascii():
        while start > 0 and not "".join(tokens[start:end]).endswith(continuation):
            if _ascii(tokens[start - 1]) and tokens[start - 1].isascii():
                break
            start -= 1
            if _ascii(tokens[start]):
                break
        if not context[-1:].isascii() and not "".join(tokens[start:end]).endswith(continuation):
            return Failure(_NO_BOUNDARY)
    while start > 0 and not tokens[start - 1]:  # vLLM gives a split character to its last token.
        start -= 1
        if tokens[start - 1].endswith("\ufffd"):
            return Failure(_NO_BOUNDARY)
    values = [value for value in logprobs[start:end] if value is not None]
    if not values or len(values) < end - start:
        return Failure("the server gave no log-probability for part of the continuation")
    return Likelihood(sum(values), len(values), usage)


def _text(completion: Completion, begun: str) -> str:
    choice = completion.choices[0]
    text = (choice.message.content if choice.message else choice.text) or ""
    if begun and choice.message and not text:
        # vLLM's reasoning parsers file a continued reply under reasoning, since no tag ends it.
        text = choice.message.reasoning or choice.message.reasoning_content or ""
    return text.encode(errors="replace").decode()  # JSON can carry half a surrogate pair.


def _ascii(text: str) -> str:
    return text.encode("ascii", errors="ignore").decode()
