# ape eval --config configs/eval/repetition.yaml
# Three cures for a model that loops: asking it not to, a penalty, and a stop sequence.
data: ../data/capitals.csv
model: hf:HuggingFaceTB/SmolLM2-135M
metric: contains
require: "{output}"
prompts:
  - Answer in a full sentence.
  - Answer in a full sentence. Do not repeat yourself.
layout:
  template: "{instruction}\n\nQuestion: {input}"
  reply_start: "Answer:"
call: {max_tokens: 64, stop: []}
calls:
  - {}
  - {repetition_penalty: 1.3}
  - {stop: ["\n"]}
