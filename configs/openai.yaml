# Reads OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
# Add --dry-run to see the cost first.
data: data/antonyms.jsonl
model: openai:gpt-6-luna
budget:
  usd: 0.25
