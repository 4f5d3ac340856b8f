# The paper's ablation: rounds of resampling. One column for each variant.
suite: instruction-induction
preset: paper
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
seeds: 2
test_examples: 50
human_instructions: 4
greedy: false
few_shot: 0
variants:
  rounds 0: {resample: {rounds: 0}}
  rounds 1: {resample: {rounds: 1}}
  rounds 3: {resample: {rounds: 3}}
  rounds 5: {resample: {rounds: 5}}
