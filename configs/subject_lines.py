"""A sample metric for replies that have no right answer."""

MOST_WORDS = 5


def house_style(answer, expected):
    checks = {
        f"It has more than {MOST_WORDS} words.": len(answer.split()) <= MOST_WORDS,
        'It starts with "Subject", a quotation mark or markup.': answer[:1].isalnum()
        and not answer.lower().startswith("subject"),
        "It is not in lower case.": answer.islower(),
    }
    failed = [remark for remark, is_met in checks.items() if not is_met]
    return 1 - len(failed) / len(checks) if answer else 0, " ".join(failed)
