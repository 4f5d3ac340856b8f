# Zero-shot chain of thought on 100 held-out MultiArith questions.
suite: cot
preset: full
model: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
tasks: [multiarith]
test_examples: 100
train_examples: 60
search:
  propose: {candidates: 20}
