# The paper's ablation: the number of candidates. One column for each variant.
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
  4 candidates: {propose: {candidates: 4}}
  8 candidates: {propose: {candidates: 8}}
  16 candidates: {propose: {candidates: 16}}
  32 candidates: {propose: {candidates: 32}}
  64 candidates: {propose: {candidates: 64}}
  128 candidates: {propose: {candidates: 128}}
