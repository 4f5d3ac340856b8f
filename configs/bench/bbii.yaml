# All 21 tasks against their human prompts, at a size for a laptop.
suite: bbii
preset: quick
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
