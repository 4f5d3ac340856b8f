"""The public files of the judging tasks, at pinned commits, as training and test examples.

Banking77 (Casanueva et al., 2020) and NLU++ (Casanueva et al., 2022) are PolyAI's, under CC BY 4.0.
UNFAIR-ToS (Lippi et al., 2019) comes through LegalBench (Guha et al., 2023), under CC BY 4.0. Snips
(Coucke et al., 2018) is under CC0.
"""

import csv
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path

import pooch

from ape.backends.store import shared_store_path
from ape.core.examples import Example
from ape.suites.task import sample

Parts = tuple[list[Example], list[Example]]

_POLY, _LEGAL = "PolyAI-LDN/task-specific-datasets", "HazyResearch/legalbench"
_SNIPS = "sonos/nlu-benchmark"
_COMMITS = {
    _POLY: "57ec275d8078af65b7731c2a98be812d844a6d6b",
    _LEGAL: "4379b3d16d9fffed4c46d3efa8c23388e2783969",
    _SNIPS: "b86ac7f1577868c42158d0dec77db50956046696",
}
_CHECKSUMS = dict(
    map(str.split, Path(__file__).with_name("checksums.txt").read_text().splitlines())
)
_PERMUTED = (
    ("Arbitration", "Limitation of liability", "Choice of law", "Contract by using"),
    ("Unilateral change", "Unilateral termination", "Jurisdiction", "Content removal"),
)
"""In that commit's file, each of these names stands for the next in its ring."""


def banking77() -> Parts:
    def part(name: str) -> list[Example]:
        rows = csv.DictReader(io.StringIO(_read(_POLY, f"banking_data/{name}.csv"), newline=""))
        return [Example(row["text"].strip(), row["category"]) for row in rows]

    return part("train"), part("test")


def unfair_tos() -> Parts:
    """`Other` is cut from nine tenths of the rows to a third."""
    meant = {name: ring[(at + 1) % 4] for ring in _PERMUTED for at, name in enumerate(ring)}
    text = io.StringIO(_read(_LEGAL, "tasks/unfair_tos/test.tsv"), newline="")
    rows = [
        Example(row["text"].strip(), meant.get(row["label"], row["label"]))
        for row in csv.DictReader(text, delimiter="\t")
    ]
    unfair = [row for row in rows if row.output != "Other"]
    others = sample([row for row in rows if row.output == "Other"], len(unfair) // 2, "other")
    return _split([*unfair, *others])


def nlupp_hotels() -> Parts:
    folds = (json.loads(_read(_POLY, f"nlupp/data/hotels/fold{n}.json")) for n in range(20))
    rows = (row for fold in folds for row in fold)
    return _split(
        [Example(r["text"].strip(), json.dumps(sorted(r.get("intents", [])))) for r in rows]
    )


def snips() -> Parts:
    def part(kind: str) -> Iterator[Example]:
        for name in (name for name in _CHECKSUMS if f"/{kind}_" in name):
            [(intent, rows)] = json.loads(_read(_SNIPS, name.removeprefix(f"{_SNIPS}/"))).items()
            for pieces in (row["data"] for row in rows):
                text = "".join(piece["text"] for piece in pieces).strip()
                slots = [(one["entity"], one["text"].strip()) for one in pieces if "entity" in one]
                if len(dict(slots)) == len(slots) and "\ufffd" not in text:
                    answer = {"intent": intent, **dict(slots)}
                    yield Example(text, json.dumps(answer, ensure_ascii=False))

    return list(part("train")), list(part("validate"))


def _split(rows: list[Example]) -> Parts:
    shuffled = sample(rows, None, "split")
    size = min(200, len(rows) // 3)
    return shuffled[size:], shuffled[:size]


def _read(repository: str, path: str) -> str:
    """From `tasks/sources` in `APE_DATA_DIR` if it is there, and else downloaded once."""
    name, given = f"{repository}/{path}", os.environ.get("APE_DATA_DIR")
    file = Path(given or shared_store_path().parent / "data", "tasks", "sources", name)
    if not file.exists():
        url = f"https://raw.githubusercontent.com/{repository}/{_COMMITS[repository]}/{path}"
        pooch.retrieve(url, f"sha256:{_CHECKSUMS[name]}", fname=file.name, path=file.parent)
    return file.read_text("utf-8", "replace")
