"""The parts of a server's reply that APE reads, on either route."""

from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, model_validator


class ChatMessage(BaseModel):
    tool_calls: list[dict[str, Any]] | None = None
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _join_parts(cls, values: Any) -> Any:
        """Content may be a list of blocks, of which only those of text are the answer."""
        if not isinstance(values, dict) or not isinstance(parts := values.get("content"), list):
            return values
        texts = [part["text"] for part in parts if part.get("type") == "text"]
        thinks = any("thinking" in str(part.get("type")) for part in parts)
        return {**values, "content": "".join(texts), **({"reasoning": "..."} if thinks else {})}


class Logprobs(BaseModel):
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None


class Choice(BaseModel):
    message: ChatMessage | None = None
    text: str | None = None
    finish_reason: str | None = None
    logprobs: Logprobs | None = None


class TokenDetails(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None


class TokenCounts(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None

    @property
    def output_tokens(self) -> int:
        # Some providers count reasoning in the total only.
        rest = (self.total_tokens or 0) - (self.prompt_tokens or 0)
        return max(self.completion_tokens or 0, rest)


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: TokenCounts | None = None

    @property
    def counts(self) -> TokenCounts:
        return self.usage or TokenCounts()
