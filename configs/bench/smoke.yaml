# Checks that a suite runs: ape bench SUITE --config configs/bench/smoke.yaml
# Its samples are too small for the scores to mean anything.
model: hf:HuggingFaceTB/SmolLM2-135M-Instruct
test_examples: 3
train_examples: 6
human_instructions: 1
few_shot: 2
reasoning_tokens: 48
search:
  propose: {candidates: 3, demos: 2, tries: 2}
  split: {max_selection: 3}
