"""A model's chat template, made to give the same text each day and to end where the answer goes."""

import re
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from ape.core.errors import InputError

Chat = list[dict[str, str]]

_TODAY = datetime(2027, 1, 1)
"""For templates that print the date. With the real one, cached replies would go stale daily."""
_DATE_CALL = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_OPEN_THOUGHT = re.compile(r"<((?:\w+:)?think(?:ing)?)>\s*\Z")
_MARK = "A mark to look for."
_QUESTION = {"role": "user", "content": "Hi"}


class ChatTemplate:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def render(self, chats: list[Chat]) -> list[str]:
        """Each chat, up to where the answer begins."""
        return [text + self.past_thinking for text in self._apply(chats)]

    @property
    def changes(self) -> list[str]:
        """What makes the text differ from that of the checkpoint's own template."""
        day = _TODAY.date().isoformat() * bool(
            _DATE_CALL.search(str(self._tokenizer.chat_template))
        )
        return [change for change in (day, self.past_thinking) if change]

    @cached_property
    def has_system_role(self) -> bool:
        """Some templates reject a system message, and others drop it without a word."""
        return _MARK in self._try([{"role": "system", "content": _MARK}, _QUESTION])

    @cached_property
    def past_thinking(self) -> str:
        """What leads on to the answer, in a template whose thinking cannot be turned off."""
        opening = self._try([_QUESTION])
        if thought := _OPEN_THOUGHT.search(opening):
            return f"</{thought[1]}>\n\n"
        # The model may be left to choose a channel. A finished turn shows that of an answer.
        turn = self._try([_QUESTION, {"role": "assistant", "content": _MARK}], is_open=False)
        head, found, _ = turn.partition(_MARK)
        opens_a_turn = found and opening != self._try([_QUESTION], is_open=False)
        more = head[len(opening) :] if opens_a_turn and head.startswith(opening) else ""
        return more if more.strip() and "think" not in more else ""

    @cached_property
    def _text(self) -> str:
        return _DATE_CALL.sub(
            lambda call: call[1] + _TODAY.strftime(call[2]) + call[1],
            self._tokenizer.get_chat_template(),
        )

    def _try(self, chat: Chat, is_open: bool = True) -> str:
        try:
            return self._apply([chat], is_open)[0]
        except InputError:
            return ""

    def _apply(self, chats: list[Chat], is_open: bool = True) -> list[str]:
        try:
            texts: list[str] = self._tokenizer.apply_chat_template(
                chats,
                chat_template=self._text,
                tokenize=False,
                add_generation_prompt=is_open,
                enable_thinking=False,
                thinking=False,
            )
        except (TemplateError, ValueError) as error:
            raise InputError(
                f"The model's chat template rejects these messages ({error}). "
                "Change their roles, or send raw text."
            ) from None
        return texts
