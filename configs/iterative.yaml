# Iterative APE: paraphrases of the best instructions race against the leader.
data: data/antonyms.jsonl
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
resample:
  rounds: 3
reflect:
  rounds: 0
