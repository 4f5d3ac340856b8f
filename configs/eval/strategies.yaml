# ape eval --config configs/eval/strategies.yaml
# What does more compute on each question buy, and at what cost?
data: ../data/antonyms.jsonl
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
max_examples: 40
prompts: Write the opposite of the word.
# So small a model answers briefly only if its reply is begun.
layout:
  template: "Instruction: {instruction}\n\nInput: {input}"
  reply_start: "Output:"
call: {stop: ["\n"]}
strategies:
  - direct
  - {name: cot, reasoning_tokens: 48}
  - self_consistency:11
  - adaptive:5
  - best_of_n:5
