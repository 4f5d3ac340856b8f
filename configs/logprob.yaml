# Ranks candidates by the log-probability of the right answer, with no decoding.
data: data/antonyms.jsonl
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
scorer: logprob
