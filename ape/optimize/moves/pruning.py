"""Taking back the edits that turn out to do nothing."""

from ape.optimize.loop import Search
from ape.optimize.state import Evidence
from ape.optimize.trials import AHEAD, Trials

_NAME = "Prune"
_BEYOND_LUCK = 3.0
"""A leader has won many comparisons, so it looks better than it is on the examples in use."""
_WORTH_A_DIFF = 2.0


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


def restore_unless_ahead(search: Search, trials: Trials) -> None:
    """Of a program's prompts, one whose edits do not clearly gain goes back to the user's text."""
    if not trials.leader:
        return
    leader, restored = search.leader, trials.prompt(())
    positions = search.unseen([leader])
    search.stage(_NAME, [leader, restored], positions)
    effect = search.state.selection.effect(leader, restored, positions, is_sample=True)
    if not effect.is_ahead(_WORTH_A_DIFF) and trials.stays_right(_NAME, restored):
        trials.lead([])
