"""The prompts that ask a model for an edit. None of them hints at any one task."""

from ape.propose.meta_prompts import Wording

EDITS = Wording(
    template=(
        "A model follows this prompt. The sentences that may change are numbered.\n\n"
        "<prompt>\n{prompt}\n</prompt>\n\n"
        "It made these mistakes of one kind:\n\n{mistakes}{rejected}"
    )
)
ASK_FOR_EDITS = """Find the policy that the prompt fails to state. Reply with up to four edits, \
one a line, and nothing else:
ADD [title of the section]: a new rule, in one sentence
REPLACE 12: the new text of sentence 12
REMOVE 12
Prefer ADD, and replace or remove only a sentence that causes the mistakes. A rule must hold for \
new inputs, so quote no input. Keep every variable in braces, and invent none."""

RULE = Wording(
    template=(
        "A model was given this task:\n{prompt}\n\nIt got these examples wrong:\n\n{mistakes}\n\n"
        "Write one rule that would put them right. Do not quote the examples."
    ),
    reply_start='The rule to add is: "',
)

# A small model can name a subject far better than it can write a rule, so code writes the rest.
SUBJECTS = (
    Wording(
        template="{inputs}\n\nWhat one subject do these inputs share? Name it in a few words.",
        reply_start="They are all about",
    ),
    Wording(
        template="{inputs}\n\nWhich thing do all these inputs mention? Use one or two words.",
        reply_start='The thing is "',
    ),
)
FRAMES = (
    "If the input is about {subject}, {target} must be {value}.",
    "If the input mentions {subject}, {target} must be {value}.",
    "Whenever the input is about {subject}, {target} is {value}, whatever else it says.",
)

DESCRIPTION = Wording(
    template="{examples}\n\nIn general terms, what does {name} stand for in these examples?",
    reply_start='In a few words: "',
)
ASK_FOR_DESCRIPTION = "Reply with one short phrase, and quote no input."

MEND = Wording(
    template=(
        "A prompt holds this sentence:\n{sentence}\n\nIt causes these mistakes:\n\n{mistakes}\n\n"
        "Change the sentence as little as you can, so that it no longer causes them."
    ),
    reply_start='The new sentence is: "',
)
TIGHTEN = Wording(
    template="Say this in far fewer words, and keep every rule, name and number:\n\n{sentence}",
    reply_start='In fewer words: "',
)
ASK_FOR_SENTENCE = "Reply with the new sentence only."
