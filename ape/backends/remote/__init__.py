"""Hosted models, and servers that speak OpenAI's protocol."""
