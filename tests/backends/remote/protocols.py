"""The scripted server's side of each protocol. Fields are checked against the clients' types."""

import json
import time


def _blocks(role, content):
    """Each block's role, text and whether it ends a prefix to cache."""
    blocks = [{"text": content}] if isinstance(content, str) else content
    assert isinstance(content, str) or all(block["text"].strip() for block in blocks)
    return [
        (role, b["text"], "cache_control" in b or "prompt_cache_breakpoint" in b) for b in blocks
    ]


def _joined(role, content):
    return {"role": role, "content": "".join(text for _, text, _ in _blocks(role, content))}


def _known(body, params):
    """Sampling settings are gone from Anthropic's client, but its older models take them."""
    unknown = body.keys() - params.__annotations__.keys() - {"temperature", "top_p", "top_k"}
    assert not unknown


class Chat:
    def messages(self, body):
        return [(one["role"], one["content"]) for one in body.get("messages", ())]

    def blocks(self, body):
        return [block for message in self.messages(body) for block in _blocks(*message)]

    def as_chat(self, body):
        messages = [_joined(*message) for message in self.messages(body)]
        return body | {"messages": messages} if messages else body

    def reply(self, answer):
        return answer


class Responses(Chat):
    def messages(self, body):
        return [(one["role"], one["content"]) for one in body["input"]]

    def as_chat(self, body):
        from openai.types.responses.response_create_params import ResponseCreateParamsBase

        _known(body, ResponseCreateParamsBase)
        assert body["max_output_tokens"] >= 16
        return super().as_chat(body) | {"max_tokens": body["max_output_tokens"]}

    def reply(self, answer):
        [choice], usage = answer["choices"], answer["usage"]
        message, is_cut = choice["message"], choice["finish_reason"] == "length"
        text = {"type": "output_text", "text": message["content"] or ""}
        calls = [{"type": "function_call", **c["function"]} for c in message.get("tool_calls", ())]
        return {
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "output": [{"type": "reasoning"}, {"type": "message", "content": [text]}, *calls],
            "usage": {
                "input_tokens": usage["prompt_tokens"],
                "output_tokens": usage["completion_tokens"],
                "input_tokens_details": usage.get("prompt_tokens_details"),
            },
        }


class Messages(Chat):
    def messages(self, body):
        system = [("system", body["system"])] if "system" in body else []
        return system + super().messages(body)

    def as_chat(self, body):
        from anthropic.types.message_create_params import MessageCreateParamsBase

        _known(body, MessageCreateParamsBase)
        assert all(one["role"] in ("user", "assistant") for one in body["messages"])
        assert all(stop.strip() for stop in body.get("stop_sequences", ()))
        return super().as_chat(body) | {"stop": body.get("stop_sequences", ())}

    def reply(self, answer):
        [choice], usage = answer["choices"], answer["usage"]
        message, cached = choice["message"], usage.get("prompt_tokens_details", {})
        read, written = cached.get("cached_tokens", 0), cached.get("cache_write_tokens", 0)
        blocks = [{"type": "thinking", "thinking": ""}] * ("reasoning" in message)
        blocks += [{"type": "text", "text": message["content"]}] * bool(message["content"])
        for call in (one["function"] for one in message.get("tool_calls", ())):
            blocks.append(
                {"type": "tool_use", "name": call["name"], "input": json.loads(call["arguments"])}
            )
        return {
            "content": blocks,
            "stop_reason": "max_tokens" if choice["finish_reason"] == "length" else "end_turn",
            "usage": {
                "input_tokens": usage["prompt_tokens"] - read - written,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
                "output_tokens": usage["completion_tokens"],
            },
        }


def protocol_at(path):
    return {"responses": Responses, "messages": Messages}.get(path.rpartition("/")[2], Chat)()


class PromptCache:
    """Bills by the published rules: only a marked prefix of some length is cached, and it can be
    read once its first request has been answered. Prices are dollars per million tokens."""

    def __init__(self, count, shortest, input, output, read, write, *, is_implicit):
        """An implicit cache marks the whole prompt, unless the request turns that off."""
        self.count, self.shortest, self.is_implicit = count, shortest, is_implicit
        self.prices, self.ready = (input, output, read, write), {}
        self.usd = self.list_usd = 0.0

    def bill(self, blocks, sent, usage, delay):
        marks = [at for at, (_, _, is_marked) in enumerate(blocks) if is_marked]
        if self.is_implicit and sent.get("prompt_cache_options", {}).get("mode") != "explicit":
            marks.append(len(blocks) - 1)
        read, written, now = 0, 0, time.monotonic()
        for at in marks:
            prefix = tuple(block[:2] for block in blocks[: at + 1])
            if (size := sum(self.count(text) for _, text in prefix)) >= self.shortest:
                size = min(size, usage["prompt_tokens"])
                if self.ready.setdefault(prefix, time.monotonic() + delay) <= now:
                    read, written = size, 0
                else:
                    written = size - read
        usage["prompt_tokens_details"] = {"cached_tokens": read, "cache_write_tokens": written}
        whole, output = usage["prompt_tokens"], usage["completion_tokens"]
        counts = (whole - read - written, output, read, written)
        self.usd += sum(n * price for n, price in zip(counts, self.prices, strict=True)) / 1e6
        self.list_usd += (whole * self.prices[0] + output * self.prices[1]) / 1e6
