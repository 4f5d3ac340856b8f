# A search with no right answers, on a local model with no key. Run it from the source folder.
data: data/tickets.csv
input: text
answers: false
metric: configs.subject_lines:house_style
model: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct
prompt: Write a subject line for this support ticket.

call:
  max_tokens: 24
reflect:
  candidates: 6
demos:
  candidates: 2
