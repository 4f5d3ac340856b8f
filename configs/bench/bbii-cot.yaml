# The chain-of-thought comparison on one BBII task, at a size for a laptop: 20 minutes on 2 cores.
suite: cot
model: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
model_options: {int8: auto}
tasks: [object_counting]
test_examples: 100
