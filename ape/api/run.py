"""What every command needs around its work: a folder, a ledger, and metered, cached models."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ape.backends.base import Backend, OnResult, ReplyT
from ape.backends.cache import CachedBackend
from ape.backends.function import FunctionBackend
from ape.backends.ledger import Ledger
from ape.backends.loading import load_backend
from ape.backends.metering import RunServices, metered
from ape.backends.remote.providers import PROVIDERS
from ape.backends.shared import SharedModel
from ape.backends.store import STORE_NAME, ReplyStore, shared_store_path, store_files
from ape.backends.wrapper import Call, RequestT, Wrapper
from ape.config.common import RunConfig
from ape.core.errors import InputError, RunError
from ape.core.events import Event, OnEvent, ignore_event
from ape.core.secrets import without_secrets
from ape.runs import RunFolder, claim_folder, storable

DEFAULT_CAP_USD = 2.0
DEFAULT_CAP_TOKENS = 5_000_000

Model = str | Backend | Callable[[str], str]


class Run:
    """An open run. Get one from `open_run`."""

    def __init__(self, services: RunServices, folder: RunFolder | None, settings: object = None):
        self.ledger = services.ledger
        self._services, self._folder, self._settings = services, folder, settings
        self._backends: dict[tuple[str | int, str], CachedBackend] = {}
        self._objects: list[Model] = []
        self._told: set[str] = set()

    @property
    def folder(self) -> Path | None:
        return None if self._folder is None else self._folder.path

    @property
    def cached_calls(self) -> int:
        return sum(backend.cached_calls for backend in self._backends.values())

    @property
    def paid_calls(self) -> int:
        """The replies that this start of the run got from its models."""
        return sum(backend.paid_calls for backend in self._backends.values())

    @property
    def failed_calls(self) -> int:
        """The requests that were sent and never got a usable reply."""
        return sum(backend.failed_calls for backend in self._backends.values())

    def backend(self, model: Model, options: Mapping[str, Any] | None = None) -> Backend:
        """The model, metered and cached. The same model and options give the same object."""
        options = options or {}
        key = (
            model if isinstance(model, str) else id(model),
            json.dumps(storable(options), sort_keys=True),
        )
        if key not in self._backends:
            self._objects.append(model)  # Keeps its id from passing to another object.
            self._backends[key] = self._wrap(_load(model, options))
        return self._backends[key]

    def write_json(self, name: str, value: object, indent: int | None = 1) -> None:
        if self._folder is not None:
            self._folder.write_json(name, value, indent)

    def write_config(self) -> None:
        self.write_json("config.json", self._settings)

    def remove(self, name: str) -> None:
        if self._folder is not None:
            (self._folder.path / name).unlink(missing_ok=True)

    def write_text(self, name: str, text: str) -> None:
        if self._folder is not None:
            self._folder.write_text(name, text)

    def note_unkept_replies(self) -> None:
        """Some of the run's work cannot be replayed, so another start pays for it again."""
        if self._folder is not None:
            self._folder.mark(replies_kept=False)

    def _wrap(self, bare: Backend) -> CachedBackend:
        if not isinstance(bare, SharedModel):
            self._cap(bare)
        if bare.destination:
            self._tell(f"{bare.name} gets your examples at {bare.destination}.")
        backend = metered(bare, self._services)
        if self._services.dry:
            backend = _Grounded(backend)
        if backend.identity() is None:
            self.note_unkept_replies()
        return CachedBackend(backend, self._services.store, self.ledger)

    def _tell(self, note: str) -> None:
        if note not in self._told:
            self._told.add(note)
            self._services.on_event(Event("note", note))

    def _cap(self, backend: Backend) -> None:
        price, given = backend.cost_usd(1000, 1000), self.ledger.given_caps
        if price is None and given.usd is not None:
            raise InputError(
                f"{backend.name} has no known price, so a dollar cap cannot hold it. Cap calls or "
                "tokens instead, or give its price in dollars per million tokens: "
                "--set model_options.price.input=0.1 --set model_options.price.output=0.5 "
                "(for a Backend of your own, define cost_usd)."
            )
        if price and self.ledger.caps.usd is None:
            self.ledger.caps = self.ledger.caps.model_copy(update={"usd": DEFAULT_CAP_USD})
            self._tell(
                f"Spend is capped at ${DEFAULT_CAP_USD:.2f}. Set another cap with --budget-usd."
            )
        if price is None and backend.destination and not given.is_set:
            self.ledger.caps = self.ledger.caps.model_copy(update={"tokens": DEFAULT_CAP_TOKENS})
            self._tell(
                f"{backend.name} has no known price, so the run is capped at "
                f"{DEFAULT_CAP_TOKENS:,} tokens. Set another cap with --budget-tokens, or give "
                "model_options.price (0 for a free server)."
            )


@contextmanager
def open_run(
    kind: str,
    config: RunConfig,
    inputs: object = None,
    *,
    on_event: OnEvent | None = None,
    dry: bool = False,
    goes_on: bool = False,
) -> Iterator[Run]:
    """Start a run, or resume the one with the same kind, settings and `inputs`.

    Leaving the block without an error finishes it. A `dry` run writes nothing and calls no model.
    One that `goes_on` is never repeated: once it has a result, it can only be taken further.
    """
    on_event = on_event or ignore_event
    if dry:
        yield Run(RunServices(Ledger(config.budget), None, on_event, dry=True), None)
        return

    settings = without_secrets(storable(config))
    folder = claim_folder(kind, _fingerprint(kind, settings, inputs), config.out)
    own_store, ledger_path = folder.path / STORE_NAME, folder.path / "ledger.json"
    run, has_result = None, goes_on and (folder.path / "result.json").exists()
    try:
        with (
            closing(_open_ledger(folder, ledger_path, config, on_event, has_result)) as ledger,
            closing(ReplyStore(shared_store_path() if config.cache else own_store)) as store,
        ):
            run = Run(RunServices(ledger, store, on_event), folder, settings)
            if not has_result:
                run.write_config()
            yield run
        folder.mark(finished=True, **({} if config.cache else {"replies_kept": False}))
        for path in store_files(own_store):
            path.unlink()
    except BaseException as error:
        if folder.earlier is None and _never_began(run, error):
            folder.discard(ledger_path, *store_files(own_store))
        raise
    finally:
        folder.release()


def _open_ledger(
    folder: RunFolder, path: Path, config: RunConfig, on_event: OnEvent, has_result: bool
) -> Ledger:
    earlier = None if has_result else folder.earlier
    if earlier and earlier.finished and not earlier.replies_kept:
        path.unlink(missing_ok=True)  # A repeat from scratch, not a resume.
    folder.mark(finished=False)
    ledger = Ledger(config.budget, path)
    if earlier and not earlier.replies_kept:
        ledger.write_off()
    if ledger.spent.calls and not has_result:
        note = f"Resuming {folder.path}, which has made {ledger.spent.calls:,} calls so far."
        on_event(Event("note", note))
    return ledger


def _never_began(run: Run | None, error: BaseException) -> bool:
    """Whether the folder holds nothing worth keeping, so a corrected command may have it."""
    if run is None:
        return True
    if run.paid_calls or run.cached_calls:
        return False
    return isinstance(error, InputError) or not run.ledger.spent.calls


def _fingerprint(kind: str, settings: dict[str, Any], inputs: object) -> str:
    # The caps are left out, so that a user can raise one and go on.
    # A prompt file counts by its content, which is among the inputs.
    kept = {k: v for k, v in settings.items() if k not in ("budget", "out", "prompt_files", "runs")}
    text = json.dumps([kind, kept, storable(inputs)], sort_keys=True)
    named = (provider for name, provider in PROVIDERS.items() if f'"{name}:' in text)
    text += "".join(os.environ.get(provider.url_env, "") for provider in named)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _load(model: Model, options: Mapping[str, Any]) -> Backend:
    if isinstance(model, str):
        return load_backend(model, **options)
    if options:
        raise InputError("Model options go with a spec such as openai:NAME, not with an object.")
    if isinstance(model, Backend):
        return model
    if callable(model):
        return FunctionBackend(model)
    raise InputError(
        f"A {type(model).__name__} is not a model. Give a spec such as openai:NAME, "
        "an ape.Backend, or a function from prompt to reply."
    )


class _Grounded(Wrapper):
    """A dry run's model: it can count tokens and quote prices, but not be called."""

    def _run(
        self, call: Call[RequestT, ReplyT], requests: Sequence[RequestT], deliver: OnResult[ReplyT]
    ) -> None:
        raise RunError(f"A dry run tried to call {self.name}.")
