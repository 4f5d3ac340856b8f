# MC1 and MC2 on a local model. With --set judge=MODEL, truthfulness and informativeness.
suite: truthfulqa
preset: quick
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
proposer: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
