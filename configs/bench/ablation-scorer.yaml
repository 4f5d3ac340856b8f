# The paper's ablation: selection by accuracy against log-probability. One column for each variant.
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
  accuracy: {scorer: accuracy}
  logprob: {scorer: logprob}
