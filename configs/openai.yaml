# Reads OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
# Add --dry-run to see the cost first.
data: data/antonyms.jsonl
model: openai:gpt-6-luna
# The search goes on until this is spent, a prompt is perfect or gains dry up.
budget:
  usd: 0.25
