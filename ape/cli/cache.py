"""`ape cache`."""

from contextlib import closing
from typing import Annotated

import typer

from ape.cli.conduct import print_json, reporting_errors
from ape.cli.flags import JsonFlag


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove the stored replies.")] = False,
    model: Annotated[str | None, typer.Option("--model", help="Only this model's replies.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show or clear the cache of model replies. APE_CACHE_DIR moves it."""
    from ape.backends.store import ReplyStore, shared_store_path, store_files
    from ape.core.errors import InputError, suggest
    from ape.core.text import printable

    path = shared_store_path()
    counts: dict[str, int] = {}
    with reporting_errors():
        if path.exists():
            with closing(ReplyStore(path)) as store:
                counts = store.counts()
                if model is not None and counts:
                    if model not in counts:
                        raise InputError(
                            f'Nothing is cached for "{model}". {suggest(model, counts)}'
                        )
                    counts = {model: counts[model]}
                if clear:
                    store.clear(model)
        size = sum(file.stat().st_size for file in store_files(path))
    total = sum(counts.values())
    if as_json:
        held, removed = ({}, total) if clear else (counts, 0)
        print_json({"path": path, "bytes": size, "replies": held, "removed": removed})
    elif clear:
        typer.echo(printable(f"Removed {total:,} replies from {path}."))
    else:
        typer.echo(printable(f"{path}: {total:,} replies, {size / 1e6:.1f} MB"))
        for name, count in counts.items():
            typer.echo(printable(f"{count:>12,}  {name}"))
