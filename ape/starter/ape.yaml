# yaml-language-server: $schema=ape.schema.json
# Run it with: ape search --config ape.yaml

# Your examples: CSV, TSV, JSON, JSON Lines, xlsx or Parquet.
# The sample is a model-labelled list of words and their opposites.
data: examples.csv

# openai:NAME reads OPENAI_API_KEY, and OPENAI_BASE_URL for a server of your own.
# hf:NAME_OR_FOLDER runs on this machine.
model: $MODEL

# The prompt that you have now. It is sent as written, and the verdict compares the winner with it.
# prompt: Change the word.
# prompt_file: prompt.txt

# The columns, unless they are input and output, question and answer, or text and label.
# input: [subject, body]
# output: team

# By default the metric is inferred from the answers.
# metric: exact_match

# Hard caps. A search goes on until yours is spent or gains dry up; with none it is quick.
# A model with a known price is capped at $2 unless you set usd.
# budget:
#   calls: 5000
