"""One change to a user's call."""

from dataclasses import dataclass
from typing import Literal

from ape.edits.outline import Place

EditKind = Literal["remove", "replace", "add", "begin", "demos"]


@dataclass(frozen=True)
class Edit:
    """Examples are named by their position in the selection."""

    kind: EditKind
    reason: str
    place: Place = Place(-1, 0)  # noqa: RUF009
    """The sentence that goes, or the line that new text follows; -1 puts it first."""
    text: str = ""
    """With demos, the block that shows them. Without one they stand outside the user's text."""
    shown: tuple[int, ...] = ()
    """The examples that suggested it, and so cannot judge it. For demos, the demos."""
    scope: tuple[int, ...] = ()
    """The examples on which it shows most, if only some do."""
    label: str = ""
    """The answer that it argues for."""
    is_for_a_group: bool = False
    """It was written for one kind of mistake, and so its scope was chosen before it ran."""

    @property
    def alters_users_text(self) -> bool:
        return self.kind in ("remove", "replace")


Revision = tuple[Edit, ...]
"""A candidate: the user's prompt with these edits."""
