# All 24 tasks with APE's default search. Hours on a CPU; it resumes, and --task picks a few.
suite: instruction-induction
preset: full
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
seeds: 2
test_examples: 50
human_instructions: 4
search:
  split: {max_selection: 100}
