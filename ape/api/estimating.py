"""`ape.estimate`: the dry run of a search."""

from dataclasses import dataclass, replace
from typing import Any

from ape.api.guessing import Guesser
from ape.api.preparing import Prepared, prepare_search
from ape.config.loading import ConfigSource
from ape.core.amounts import Amount
from ape.core.replies import NO_USAGE, Usage, field_values, total_usage
from ape.edits.edit import Edit
from ape.edits.editor import Editor
from ape.optimize.chains import questions_for_chains
from ape.optimize.editing import USUAL_EDIT_ROUNDS
from ape.optimize.moves.adding import MOST_HELD_BACK, USUAL_EDITS
from ape.optimize.moves.formatting import FORMAT_EXAMPLES
from ape.optimize.moves.inducing import can_induce, is_short
from ape.optimize.racing import count_rollouts
from ape.optimize.schedule import USUAL_REFLECTIONS
from ape.optimize.spending import FEWEST_CANDIDATES
from ape.results.estimate import Estimate


@dataclass(frozen=True)
class _Course:
    """One way that a search can go."""

    asked: float
    entered: float
    """Proposals that are asked for and that race, as shares of the wanted candidates."""
    instruction_tokens: int
    chatter: int
    chain_share: float
    refined: float
    """The share of the later rounds that run."""
    own_lasts: float
    """How much of the selection the user's prompt and its variants answer."""
    scale: float
    """For tokenisers, which differ from the guess of four bytes a token."""


_LOW = _Course(1, 0.25, 8, 0, 0.1, 0, 0, 0.8)
_LIKELY = _Course(1.2, 0.8, 20, 30, 0.6, 0.6, 0.4, 1)
_HIGH = _Course(2, 1, 40, 200, 1.5, 1, 1, 1.2)


def estimate(examples: object = None, *, config: ConfigSource = None, **settings: Any) -> Estimate:
    """The dry run of `search`, with the same arguments: it calls no model and writes nothing."""
    with prepare_search(examples, config, settings, None, dry=True) as prepared:
        prepared.begin()
        low, parts, high = (_parts(prepared, course) for course in (_LOW, _LIKELY, _HIGH))
        caps, spends = prepared.run.ledger.caps.amount, prepared.method.spends_budget
        usual = total_usage(parts.values())
        times = prepared.run.ledger.room().holds(Amount.of(usual))
        if times < 1:
            parts = {name: usage * times for name, usage in parts.items()}
        elif spends and times < float("inf"):
            parts["further rounds"] = usual * (times - 1)
        high = {name: usage.at_list_price for name, usage in high.items()}
        least, most = total_usage(low.values()), total_usage(high.values())
        least *= min(times, 1) * (0.5 if times < 1 else 1)
        if (spends or caps.holds(Amount.of(most)) < 1) and times < float("inf"):
            # The cap could go on cheap calls or on dear ones.
            mixes = [least, most, high.get("demos", most), high.get("propose", most)]
            most = _most([mix * caps.holds(Amount.of(mix)) for mix in mixes if mix.calls])
        return Estimate(total_usage(parts.values()), parts, tuple(prepared.notes), least, most)


def _parts(prepared: Prepared, course: _Course) -> dict[str, Usage]:
    config, problem, method = prepared.config, prepared.problem, prepared.method
    guess = Guesser(
        config, problem, method, course.chatter, course.chain_share, course.instruction_tokens
    )
    if problem.editors:
        each = [_edit_parts(prepared, course, guess, editor) for editor in problem.editors]
        parts = {name: total_usage(one[name] for one in each) for name in each[0]}
        parts["test"] = each[0]["test"]
    else:
        parts = _rewriting_parts(prepared, course, guess)
    if method.demos.nearest:
        retrieving = guess.racing(method.demos.like_retrieving(problem.baseline))
        parts["nearest demos"] = retrieving * (problem.usual_selection + problem.usual_test)
    return {
        name: replace(usage * course.scale, calls=usage.calls)
        for name, usage in parts.items()
        if usage.calls
    }


def _rewriting_parts(prepared: Prepared, course: _Course, guess: Guesser) -> dict[str, Usage]:
    config, problem, method = prepared.config, prepared.problem, prepared.method
    size, own = problem.usual_selection, problem.baseline
    words = method.writer.with_labels(" ".join(["the"] * course.instruction_tokens))
    new = replace(problem.blank, instruction=words)
    # The user's prompt may stay in the lead, or a short one may take over at once.
    leader = max((new, own), key=lambda p: len(p.instruction)) if course.own_lasts == 1 else new
    demos = round(method.demos.most * course.refined)
    shown = replace(leader, demos=tuple(problem.splits.pool[: demos * bool(method.demos.wanted)]))

    def rounds(count: float, entrants: int) -> Usage:
        racing = guess.racing(new) * count_rollouts(entrants, size, method.race, True)
        reread = replace(guess.racing(leader), calls=0) * entrants
        return (guess.proposal * entrants + reread + racing) * count

    entrants = max(
        round(course.entered * method.induction.wanted),
        min(FEWEST_CANDIDATES, method.induction.wanted),
    )
    # A prompt that has to defend its place may first have to catch up.
    rollouts = count_rollouts(entrants, size, method.race, False) + size * course.refined
    race = guess.racing(new) * (rollouts if course.refined else size + entrants * min(size, 4))
    if problem.baseline_races:
        race += guess.racing(own) * max(
            course.own_lasts * size, min(method.race.first_examples, size)
        )
    reflections = USUAL_REFLECTIONS if config.reflect.rounds is None else config.reflect.rounds
    sides = [own, *filter(None, [problem.few_shot]), *([shown] if course.refined else [])]
    chains = len(questions_for_chains(problem)) * (config.find == "trigger")
    return {
        "chains": guess.testing(own) * chains,
        "propose": guess.proposal * (course.asked * method.induction.wanted),
        "race": race,
        "resample": rounds(config.resample.rounds, method.resampling.wanted),
        "reflect": rounds(reflections * course.refined, method.reflection.wanted),
        "demos": guess.racing(shown) * count_rollouts(method.demos.wanted, size, method.race, True)
        if shown.demos
        else NO_USAGE,
        "test": total_usage(map(guess.testing, sides)) * problem.usual_test,
    }


def _edit_parts(
    prepared: Prepared, course: _Course, guess: Guesser, editor: Editor
) -> dict[str, Usage]:
    problem, method, own = prepared.problem, prepared.method, prepared.problem.baseline
    size, share, options = problem.usual_selection, course.refined, method.reflection.options
    words = " ".join(["the"] * round(course.instruction_tokens * 5 * share))
    edited = editor.candidate((Edit("add", "", editor.placer.last, words),), own)
    first, each = guess.racing(own) * size, guess.racing(edited)
    if prepared.config.shorten:
        cuts = guess.racing(own) * size * (1 + 11 * share**2) + guess.proposal * (24 * share)
        return {
            "your prompt": first,
            "cuts": cuts,
            "test": guess.testing(own) * problem.usual_test * (1.2 + 0.8 * share),
        }
    demos = tuple(problem.splits.pool[: round(method.demos.most * share)])
    shown = replace(edited, demos=demos)
    if editor.name:
        text = f"{words}\n{editor.own.layout.format_demos(demos)}"
        shown = editor.candidate((Edit("add", "", editor.placer.last, text),), own)
    rounds = (USUAL_EDIT_ROUNDS if options.rounds is None else options.rounds) * share**2
    lines = min(options.candidates or USUAL_EDITS, size / 4) * share
    asking = guess.proposal + replace(each, calls=0) * (not method.writer.one_sentence)
    entrants = (
        round(course.entered * method.induction.wanted) * is_short(editor) * can_induce(problem)
    )
    chosen_on = min(size, max(48, size // 3))
    inducing = count_rollouts(entrants, chosen_on, method.race, False) + 2 * size * share
    sides = guess.testing(own) + guess.testing(shown) * bool(share)
    return {
        "your prompt": first + each * (3 * min(FORMAT_EXAMPLES, size) + size * share) * bool(share),
        "propose": (guess.proposal * course.asked * method.induction.wanted + each * inducing)
        * bool(entrants and share),
        "edit": ((asking + each * min(1.5 * MOST_HELD_BACK, size / 4)) * lines + each * size)
        * rounds,
        "mend, describe, prune": each * size * 3 * share**2,
        "demos": guess.racing(shown)
        * (min(16, size) * 2 * method.demos.wanted + size)
        * share
        * bool(demos),
        "test": sides * problem.usual_test,
    }


def _most(usages: list[Usage]) -> Usage:
    fields = [field_values(usage) for usage in usages]
    known = {name: [one[name] for one in fields if one[name] is not None] for name in fields[0]}
    most: dict[str, Any] = {name: max(values, default=None) for name, values in known.items()}
    return Usage(**most)
