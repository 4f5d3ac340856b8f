"""Keeping a run folder's report and exports true to its result."""

from collections.abc import Iterator
from contextlib import contextmanager

from ape.results.search import SearchResult


@contextmanager
def renewing_reports(result: SearchResult) -> Iterator[None]:
    """Around the saving of a new result. Earlier files are kept: a user may have edited them."""
    assert result.folder is not None
    kept = result.folder / f"earlier-{result.leg - 1}"
    for name in ("report.html", "export"):
        if (result.folder / name).exists():
            kept.mkdir(exist_ok=True)
            (result.folder / name).replace(kept / name)
    yield
    if (kept / "report.html").exists():
        from ape.report.html import write_report  # Its charts are slow to import.

        write_report(result)
    if (kept / "export").exists():
        from ape.report.export import write_exports

        write_exports(result)
