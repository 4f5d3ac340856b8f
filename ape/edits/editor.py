"""From a revision to the call that it makes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from ape.core.examples import Example
from ape.core.prompts import DemoForm, Layout, NamedPrompt, Prompt
from ape.core.user_prompts import Columns, UserPrompt, as_written, unmarked
from ape.edits.applying import apply_edits
from ape.edits.edit import Revision
from ape.edits.outline import Outline
from ape.edits.placing import Placer


class Editor:
    def __init__(
        self,
        written: UserPrompt,
        columns: Columns,
        layout: Layout,
        begun: Layout,
        examples: Sequence[Example],
        name: str = "",
    ) -> None:
        """`layout` is the user's own, and `begun` APE's, which may begin the reply. Only a
        program's prompts have a `name`."""
        self.outline, self.examples, self.name = Outline(written, columns), examples, name
        self._layout, self._begun = layout, begun
        self.prompt = lru_cache(maxsize=256)(self._prompt)
        self.named = lru_cache(maxsize=256)(self._named)
        self.own = self.prompt(())

    def candidate(self, revision: Revision, leader: Prompt) -> Prompt:
        """A program's other prompts stay as the leader has them."""
        if not self.name:
            return self.prompt(revision)
        ours = self.named(revision)
        return Prompt.of_program(
            replace(ours, has_settings=one.has_settings) if one.name == self.name else one
            for one in leader.named
        )

    @cached_property
    def placer(self) -> Placer:
        return Placer(self.outline)

    @property
    def can_begin_reply(self) -> bool:
        own = self.own
        is_begun = own.layout.reply_start or (own.turns and own.turns[-1].role == "assistant")
        return bool(self._begun.reply_start) and not is_begun and not self.name

    def _named(self, revision: Revision) -> NamedPrompt:
        written = apply_edits(self.outline, revision)
        shown = (at for edit in revision if edit.kind == "demos" for at in edit.shown)
        return NamedPrompt(self.name, unmarked(written), tuple(self.examples[at] for at in shown))

    def _prompt(self, revision: Revision) -> Prompt:
        layout, begun = self._layout, self._begun
        if any(edit.kind == "begin" for edit in revision):
            layout = replace(
                layout, reply_start=begun.reply_start, stop=begun.stop, answers_at_once=True
            )
        prompt = as_written(apply_edits(self.outline, revision), self.outline.columns, layout)
        for edit in revision:
            if edit.kind == "demos":
                form: DemoForm = "written" if edit.text else "turns" if prompt.turns else "inline"
                demos = tuple(self.examples[at] for at in edit.shown)
                prompt = replace(prompt, demos=demos, layout=replace(layout, demo_form=form))
        return prompt
