# Zero-shot chain of thought: 200 MultiArith questions, and 100 from each of three BBII tasks.
suite: cot
preset: full
model: hf:HuggingFaceTB/SmolLM3-3B
model_options: {int8: auto}
tasks: [multiarith, navigate, object_counting, sports_understanding]
test_examples: 200
train_examples: 40
search:
  propose: {candidates: 20}
