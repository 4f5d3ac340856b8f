"""APE's own time in a search by edits, as the prompt and the data grow tenfold.

python -m benchmarks.editing.at_scale
"""

import time
from itertools import product
from tempfile import TemporaryDirectory

import ape
from benchmarks.markdown import table
from tests.house_rules import PLANTED, TOPICS, Router, house_prompt, rule, rule_writer, tickets

SIZES = (2_000, 20_000)


class Timed(Router):
    seconds = 0.0

    def generate(self, requests, on_result=None):
        started = time.process_time()
        replies = super().generate(requests, on_result)
        self.seconds += time.process_time() - started
        return replies


def overhead(words: int, rows: int, shorten: bool) -> str:
    padding = (f"Do not discuss case {n} with anyone outside the firm." for n in range(words // 11))
    prompt = house_prompt(*(map(rule, TOPICS) if shorten else [PLANTED]), *padding)
    model, data = Timed(0), tickets(rows)
    with TemporaryDirectory() as folder:
        started = time.process_time()
        result = ape.search(
            data,
            model=model,
            proposer=rule_writer(),
            prompt=prompt,
            shorten=shorten,
            out=folder,
            cache=False,
        )
        ape.write_report(result), ape.write_exports(result)
        seconds = time.process_time() - started - model.seconds
    return f"{seconds:.1f} s, {result.usage.calls:,} calls"


def main() -> None:
    rows = [
        (f"{words:,}", f"{count:,}", overhead(words, count, False), overhead(words, count, True))
        for words, count in product(SIZES, SIZES)
    ]
    print(table(["words", "rows", "edits", "--shorten"], rows))


if __name__ == "__main__":
    main()
