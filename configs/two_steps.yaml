# A program with two prompts, on a local model with no key. Run it from the source folder.
data: data/tickets.csv
program: configs.two_steps:app
model: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct

prompts:
  area: |
    Sort this support ticket into one of two areas: goods or office. Reply with one word.

    Ticket: {ticket}
  team: |
    Choose the team for this support ticket: {teams}. Reply with its name only.

    Ticket: {ticket}

# These hold for the starting prompts too. A small model needs its reply begun.
layout:
  reply_start: "Output:"
call:
  stop: ["\n"]
  max_tokens: 4

# Sized for two cores.
reflect:
  rounds: 1
  candidates: 6
demos:
  candidates: 2
