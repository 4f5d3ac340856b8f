"""Taking back the edits that turn out to do nothing."""

from collections.abc import Sequence

from ape.optimize.loop import Search
from ape.optimize.state import Evidence
from ape.optimize.trials import AHEAD, WELL_AHEAD, Trials
from ape.table import Effect

_NAME = "Prune"
_BEYOND_LUCK = 3.0
"""A leader has won many comparisons, so it looks better than it is on the examples in use."""
_WORTH_ANOTHER_DIFF = 2.5
"""Each further prompt is one more chance for luck."""


def prune(search: Search, trials: Trials) -> None:
    """Leave each addition out in turn, the newest first. One that does nothing stays out."""
    table, log = search.state.selection, trials.log
    whole, before = search.leader, list(log.accepted)
    for edit in reversed([edit for edit in log.revision if edit.kind == "add"]):
        rest = [one for one in log.accepted if one[0] != edit]
        leader, without = search.leader, trials.prompt(tuple(one[0] for one in rest))
        fair = set(search.unseen([leader])).difference(edit.shown)
        scope = [at for at in edit.scope if at in fair]
        search.stage(_NAME, [leader, without], scope)
        effect = table.effect(leader, without, scope)
        if effect.is_ahead(AHEAD) or not trials.stays_right(_NAME, without):
            own = Evidence.of(effect)
            trials.lead(
                [(e, own if e == edit and e.is_for_a_group else old) for e, old in log.accepted]
            )
        else:
            trials.lead(rest)
    if search.leader == whole:
        return
    # A line may have helped outside the examples that it was checked on.
    race, positions = search.race(_NAME), search.unseen([whole])
    race.stage([search.leader, whole], positions)
    if table.effect(whole, search.leader, positions, is_sample=True).is_ahead(_BEYOND_LUCK):
        trials.lead(before)


def restore_unless_ahead(search: Search, all_trials: Sequence[Trials]) -> None:
    """Of a program's prompts, one whose edits do not clearly gain goes back to the user's text."""

    def effect(trials: Trials) -> Effect:
        leader, restored = search.leader, trials.prompt(())
        positions = search.unseen([leader])
        search.stage(_NAME, [leader, restored], positions)
        return search.state.selection.effect(leader, restored, positions, is_sample=True)

    edited = sorted((one for one in all_trials if one.leader), key=lambda one: effect(one).net)
    for trials in edited:
        bar = WELL_AHEAD if trials is edited[-1] else _WORTH_ANOTHER_DIFF
        if not effect(trials).is_ahead(bar) and trials.stays_right(_NAME, trials.prompt(())):
            trials.lead([])
