description: "The prompt that APE found"
prompts:
- |-
  [
    {
      "role": "system",
      "content": "Mind the {tier}."
    },
    {
      "role": "user",
      "content": "I am not sure\n\n{word} is {{ tier }}.\n\nInput: word: {{ word }}\ntier: {{ tier }}"
    }
  ]
providers:
- id: "openai:chat:fake:"
  config:
    temperature: 0
    max_tokens: 46
tests:
- vars:
    tier: gold
    word: cloud
  assert:
  - type: equals
    value: duolc
- vars:
    tier: gold
    word: maple
  assert:
  - type: equals
    value: elpam
- vars:
    tier: gold
    word: tiger
  assert:
  - type: equals
    value: regit
