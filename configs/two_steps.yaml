# A program with two prompts, on a local model with no key. Run it from the source folder.
data: data/tickets.csv
program: configs.two_steps:app
model: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct

prompts:
  area: "Which area handles the ticket: goods or office? Reply with one word."
  team: |
    Choose the team for the ticket. Reply with its name only.

    Teams: {teams}

# These hold for the starting prompts too. A small model needs its reply begun.
layout:
  reply_start: "Output:"
call:
  stop: ["\n"]
  max_tokens: 6

reflect:
  candidates: 9
demos:
  candidates: 3
