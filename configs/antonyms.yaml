# The main job on a local model, with no key. The word pairs are model-labelled.
data: data/antonyms.jsonl
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
# Smaller models seldom write a right instruction, though they can follow one.
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
