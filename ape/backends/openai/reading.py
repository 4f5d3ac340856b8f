"""From a server's reply to APE's."""

from collections.abc import Sequence

from ape.backends.openai.wire import ChatMessage, Completion, TokenDetails
from ape.core.replies import Failure, Generation, Likelihood, Usage, cut_at_stop
from ape.core.tools import read_calls, write_calls


def shows_reasoning(completion: Completion) -> bool:
    message = completion.choices[0].message or ChatMessage()
    details = completion.counts.completion_tokens_details or TokenDetails()
    return bool(
        details.reasoning_tokens
        or message.reasoning
        or message.reasoning_content
        or _text(completion).lstrip().startswith("<think>")
    )


def read_generation(
    completion: Completion, usage: Usage, stops: Sequence[str], begun: str
) -> Generation:
    """The new, visible text, cut at the first stop whether or not the server applied it."""
    choice = completion.choices[0]
    if (choice.message and choice.message.refusal) or choice.finish_reason == "content_filter":
        return Generation("", "refusal", usage)
    if calls := read_calls(choice.message and choice.message.tool_calls):
        is_cut = choice.finish_reason == "length"
        return Generation(write_calls(calls), "length" if is_cut else "end", usage)
    text = _text(completion).removeprefix(begun)  # llama.cpp repeats a begun reply.
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2]
    if shows_reasoning(completion):
        text = text.lstrip()  # The blank line after the reasoning is not a stop.
    text, stopped = cut_at_stop(text, stops)
    if stopped:
        return Generation(text, "stop", usage)
    return Generation(text, "length" if choice.finish_reason == "length" else "end", usage)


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
            return Failure("the server's tokens do not show where the continuation starts")
    values = [value for value in logprobs[start:end] if value is not None]
    if not values or len(values) < end - start:
        return Failure("the server gave no log-probability for part of the continuation")
    return Likelihood(sum(values), len(values), usage)


def _text(completion: Completion) -> str:
    choice = completion.choices[0]
    text = (choice.message.content if choice.message else choice.text) or ""
    return text.encode(errors="replace").decode()  # JSON can carry half a surrogate pair.


def _ascii(text: str) -> str:
    return text.encode("ascii", errors="ignore").decode()
