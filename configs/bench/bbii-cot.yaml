# The chain-of-thought comparison on a BBII task that reasoning helps with, at a size for a laptop.
suite: cot
model: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
model_options: {int8: auto}
tasks: [object_counting]
test_examples: 100
