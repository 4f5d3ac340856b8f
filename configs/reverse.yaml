# Reverse mode: the proposer fills the gap where the instruction stood.
# A chat model is asked to; a T5 proposer, such as hf:google-t5/t5-small, does it natively.
data: data/antonyms.jsonl
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
propose:
  mode: reverse
