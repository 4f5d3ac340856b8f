"""A sample program: first a ticket's area, and then the team within that area."""

TEAMS = {"goods": "shipping or returns", "office": "billing or account"}


def app(llm, example):
    area = llm("area", ticket=example.input).lower().strip(".")
    return llm("team", teams=TEAMS[area], ticket=example.input)
