# A production prompt that lacks three house rules, on a local model with no key.
# The prompt and the messages are model-written, and the messages model-labelled.
data: data/bike_shop.csv
prompt_file: data/bike_shop_prompt.md
model: hf:HuggingFaceTB/SmolLM3-3B

# Both hold for the starting prompt too, so the gain is that of the new lines alone.
layout:
  reply_start: "Output:"
call:
  stop: ["\n"]
  max_tokens: 12

demos:
  max: 0
