"""From prompts to tokens, and from tokens to text."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from tokenizers import AddedToken, normalizers

from ape.backends.hf.templates import Chat, ChatTemplate
from ape.core.requests import Message, PromptText, as_messages, as_text, without_system_role

_BREAK = "\ufdd0"
"""A noncharacter. Inside a special token's spelling it spoils the match, and is then dropped."""
_DRAFT_CONTEXT = 32


class Codec:
    """Takes `tokenizer` over. Raw text may spell special tokens; in a message they stay text."""

    def __init__(self, tokenizer: Any, end_tokens: frozenset[int], encoder: bool) -> None:
        self.template = ChatTemplate(tokenizer)
        self._core = core = tokenizer.backend_tokenizer
        self.has_template = bool(tokenizer.chat_template) and not encoder
        core.no_truncation()
        core.no_padding()
        sample = core.encode("a")
        inner = [at for at, sequence in enumerate(sample.sequence_ids) if sequence is not None]
        self._opening: list[int] = sample.ids[: inner[0]]
        self._closing: list[int] = sample.ids[inner[-1] + 1 :] if encoder else []
        core.post_processor = None  # It would trim spaces off the offsets.
        bos = tokenizer.bos_token_id
        self._blank = sorted(end_tokens)[:1] if bos is None else [bos]
        self._specials = [t for t in core.get_added_tokens_decoder().values() if t.special]
        spellings = [re.escape(token.content) for token in self._specials if len(token.content) > 1]
        self._special = re.compile("|".join(spellings) or "(?!)")
        self._drops_breaks = False
        self._draft_after = lru_cache(maxsize=4096)(self._tokenise_draft)

    def render(self, prompts: Sequence[PromptText]) -> list[str]:
        """The text that the model reads for each prompt."""
        texts: dict[PromptText, str] = {}
        chats: dict[PromptText, tuple[Chat, str]] = {}
        for prompt in dict.fromkeys(prompts):
            if isinstance(prompt, str):
                texts[prompt] = prompt
                continue
            chat = tuple(Message(m.role, self.escape(m.content)) for m in prompt)
            begun = bool(chat) and chat[-1].role == "assistant"
            if not self.has_template or len(chat) == begun:
                texts[prompt] = as_text(chat)
            else:
                turns = chat[: len(chat) - begun]
                if not self.template.has_system_role:
                    turns = without_system_role(turns)
                chats[prompt] = (as_messages(turns), chat[-1].content * begun)
        heads = self.template.render([turns for turns, _ in chats.values()]) if chats else []
        for (prompt, (_, reply)), head in zip(chats.items(), heads, strict=True):
            texts[prompt] = head + reply
        return [texts[prompt] for prompt in prompts]

    def escape(self, text: str) -> str:
        """`text`, marked so that no part of it is read as a special token."""
        escaped, count = self._special.subn(lambda m: m[0][0] + _BREAK + m[0][1:], text)
        if count and not self._drops_breaks:
            self._start_dropping_breaks()
        return escaped

    def encode(self, prompts: Sequence[PromptText], texts: Sequence[str]) -> list[list[int]]:
        """The tokens of `prompts`, which render as `texts`."""
        distinct = list(dict.fromkeys(texts))
        ids = dict(zip(distinct, self.encode_plain(distinct), strict=True))
        return [self._frame(prompt, ids[text]) for prompt, text in zip(prompts, texts, strict=True)]

    def encode_plain(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._core.encode_batch_fast(texts)]

    def encode_joined(
        self, prompts: Sequence[PromptText], texts: Sequence[str], continuations: Sequence[str]
    ) -> list[tuple[list[int], list[int]]]:
        """Tokenise each text with its continuation, then split. A token with some of each is the
        continuation's."""
        joined = [text + more for text, more in zip(texts, continuations, strict=True)]
        pairs = []
        for prompt, text, encoding in zip(
            prompts, texts, self._core.encode_batch(joined), strict=True
        ):
            ids = encoding.ids
            split = len(ids)
            while split and encoding.token_to_chars(split - 1)[1] > len(text):
                split -= 1
            pairs.append((self._frame(prompt, ids[:split]), ids[split:]))
        return pairs

    def encode_draft(self, text: str, draft: str) -> list[int]:
        """The tokens of `draft` after `text`; none if it would merge with the text's last."""
        return self._draft_after(text[-_DRAFT_CONTEXT:], draft)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._core.decode(list(tokens), skip_special_tokens=True))

    def is_raw(self, prompt: PromptText) -> bool:
        return isinstance(prompt, str) or not self.has_template

    @cached_property
    def line_breaks(self) -> frozenset[int]:
        """The tokens whose text begins with a newline."""
        texts = self._core.decode_batch([[token] for token in range(self._core.get_vocab_size())])
        return frozenset(token for token, text in enumerate(texts) if text.startswith("\n"))

    def _tokenise_draft(self, context: str, draft: str) -> list[int]:
        before, whole = (self._core.encode(text).ids for text in (context, context + draft))
        return list(whole[len(before) :]) if whole[: len(before)] == before else []

    def _frame(self, prompt: PromptText, ids: list[int]) -> list[int]:
        """Add what a template has not: the first token needs one before it to be predicted."""
        if self.is_raw(prompt):
            ids = self._opening + ids + self._closing
        return ids or self._blank

    def _start_dropping_breaks(self) -> None:
        # Special tokens are matched before normalising, which is where the break goes away.
        unnormalised = [
            AddedToken(t.content, lstrip=t.lstrip, rstrip=t.rstrip, normalized=False, special=True)
            for t in self._specials
        ]
        self._core.add_special_tokens(unnormalised)
        steps = [normalizers.Replace(_BREAK, ""), self._core.normalizer]
        self._core.normalizer = normalizers.Sequence([s for s in steps if s is not None])
        self._drops_breaks = True
