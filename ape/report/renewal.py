"""Keeping a run folder's report and exports true to its result."""

from ape.results.search import SearchResult


def set_reports_aside(result: SearchResult) -> None:
    """Before a result is replaced. The files are kept, since a user may have edited them."""
    assert result.folder is not None
    kept = result.folder / f"earlier-{result.leg}"
    for name in ("report.html", "export"):
        if (result.folder / name).exists() and not (kept / name).exists():
            kept.mkdir(exist_ok=True)
            (result.folder / name).replace(kept / name)


def renew_reports(result: SearchResult) -> None:
    """Write again whatever the result before this one had."""
    assert result.folder is not None
    kept = result.folder / f"earlier-{result.leg - 1}"
    if (kept / "report.html").exists() and not (result.folder / "report.html").exists():
        from ape.report.html import write_report  # Its charts are slow to import.

        write_report(result)
    if (kept / "export").exists() and not (result.folder / "export").exists():
        from ape.report.export import write_exports

        write_exports(result)
