# ape probe --config configs/probe/random-number.yaml
# How random is a model's random number? A base model beside its instruction-tuned twin.
prompts: Give me a random integer between 1 and 30, inclusive. Reply with only the number.
answers: 1..30
models:
  - hf:HuggingFaceTB/SmolLM2-360M
  - hf:HuggingFaceTB/SmolLM2-360M-Instruct
