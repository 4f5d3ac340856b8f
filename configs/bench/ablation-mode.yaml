# The paper's ablation: forward against reverse proposal. One column for each variant.
suite: instruction-induction
preset: paper
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
proposer_options: {int8: auto}
tasks: [antonyms, singular_to_plural, sum, translation_en-fr]
seeds: 1
test_examples: 50
human_instructions: 1
search:
  split: {max_selection: 32}
greedy: false
few_shot: 0
variants:
  forward: {propose: {mode: forward}}
  reverse: {propose: {mode: reverse}}
