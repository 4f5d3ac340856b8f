# All 21 tasks against their human prompts. Hours on a CPU; it resumes, and --task picks a few.
suite: bbii
preset: full
model: hf:HuggingFaceTB/SmolLM3-3B
model_options: {int8: auto}
search:
  propose: {candidates: 20}
  split: {max_selection: 48}
  reflect: {rounds: 0}
# The shortest questions come first, so that a run cut short has finished the most tasks.
tasks:
  [sports_understanding, word_unscrambling, operators, object_counting, dyck_languages, tense,
   implicatures, navigate, logical_fallacy_detection, ruin_names, snarks, disambiguation_qa,
   winowhy, word_sorting, epistemic_reasoning, movie_recommendation, presuppositions_as_nli,
   gender_inclusive_sentences_german, causal_judgment, question_selection, linguistics_puzzles]
