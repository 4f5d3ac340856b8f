# The paper's method alone: its forward template and plain successive halving.
data: data/antonyms.jsonl
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
preset: paper
