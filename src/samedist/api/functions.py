"""The Python functions. Their keywords mirror the command's options."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from samedist.api.cleaning import cleaned
from samedist.api.keywords import with_every_option
from samedist.api.pairing import paired_inputs, paired_settings
from samedist.api.result import ClusterLostError, Interrupted, Result
from samedist.api.run import PreparedReference, RunOutcome, run
from samedist.core.errors import InputError, listed
from samedist.options.settings import Keywords, Request, Settings, TableLike, require_known
from samedist.results.record import Command
from samedist.results.saving import plain
from samedist.run.cluster import WorkersGoneError
from samedist.score import catalogue
from samedist.write.cleaned import as_given


class Reference:
    """An original prepared once, to score candidates against many times."""

    @with_every_option
    def __init__(self, original: TableLike, **options: Unpack[Keywords]) -> None:
        """Prepare the original. The keywords are the defaults of every later call."""
        require_known(options)
        self._settings, self._request = Settings().updated(options), Request().updated(options)
        catalogue.selected(self._settings.metrics)
        self._reference = PreparedReference.of(original, self._settings, self._request)

    @property
    def columns(self) -> list[dict[str, Any]]:
        """The name, kind and grid of each compared column."""
        return plain(self._reference.original.described)

    @property
    def skipped(self) -> list[dict[str, str]]:
        return plain(self._reference.original.skipped)

    @with_every_option
    def compare(self, candidates: Any, **options: Unpack[Keywords]) -> Result:
        """Score and rank the candidates."""
        return self._run("compare", candidates, options)

    @with_every_option
    def bootstrap(self, candidates: Any, **options: Unpack[Keywords]) -> Result:
        """Compare, with intervals, permutation p-values and ties for best."""
        return self._run("bootstrap", candidates, options)

    @with_every_option
    def power(self, candidates: Any = None, **options: Unpack[Keywords]) -> Result:
        """Find the distance that chance gives at each size, and how often candidates exceed it."""
        return self._run("power", candidates, options)

    @with_every_option
    def audit(self, candidates: Any, **options: Unpack[Keywords]) -> Result:
        """Compare, with privacy risks, a detector and usefulness. It needs a `holdout`."""
        return self._run("audit", candidates, options)

    @with_every_option
    def clean(self, candidate: TableLike, **options: Unpack[Keywords]) -> TableLike:
        """Return the candidate without its copied and impossible rows."""
        settings, request = self._options(options)
        reference = self._with_holdout(options)
        found = cleaned(reference, candidate, settings, request)
        original = reference.original
        return as_given(candidate, found.table, found.kept, found.rounded, original, settings)

    def _with_holdout(self, options: Mapping[str, Any]) -> PreparedReference:
        if "holdout" in options:
            return self._reference.with_holdout(options["holdout"])
        return self._reference

    def _options(
        self, options: Mapping[str, Any], is_audit: bool = False
    ) -> tuple[Settings, Request]:
        require_known(options)
        # Here None counts: it takes away the Reference's gate, say.
        cleared = {name: getattr(Request(), name) for name in options.keys() & Request.options()}
        request = replace(self._request, **cleared).updated(options)
        return catalogue.resolved(self._settings.for_prepared(options), is_audit), request

    def _run(self, command: Command, candidates: Any, options: Mapping[str, Any]) -> Result:
        """Run a command. Only what users call may call this, for the warning to point at them."""
        settings, request = self._options(options, command == "audit")
        reference = self._with_holdout(options)
        return _result(run(command, reference, candidates, settings, request), depth=2)


def _result(outcome: RunOutcome, depth: int) -> Result:
    """Raise what stopped a run, or warn the caller who is `depth` functions up."""
    result = Result(outcome.record, outcome.inputs)
    if isinstance(outcome.stopped_by, KeyboardInterrupt):
        raise Interrupted(result) from outcome.stopped_by
    if isinstance(outcome.stopped_by, WorkersGoneError):
        raise ClusterLostError(str(outcome.stopped_by), result) from outcome.stopped_by
    if outcome.stopped_by:
        raise outcome.stopped_by
    if errors := result.errors:
        if len(errors) == len(result.names):
            raise InputError(next(iter(errors.values())))
        message = f"Could not read {listed(errors)}. {next(iter(errors.values()))}"
        warnings.warn(f"{message} See result.errors.", stacklevel=depth + 2)
    return result


@with_every_option
def compare(original: TableLike, candidates: Any, **options: Unpack[Keywords]) -> Result:
    """Score each candidate against the original, and rank them.

    A table is a path, a frame, a dict of columns or an array [row, column]. `candidates` is one
    table, a list, iterator or dict of tables, or an array [candidate, row, column].
    """
    return Reference(original, **options)._run("compare", candidates, {})


@with_every_option
def bootstrap(original: TableLike, candidates: Any, **options: Unpack[Keywords]) -> Result:
    """Compare, with intervals, permutation p-values and ties for best."""
    return Reference(original, **options)._run("bootstrap", candidates, {})


@with_every_option
def power(original: TableLike, candidates: Any = None, **options: Unpack[Keywords]) -> Result:
    """Find the distance that chance gives at each size, and how often candidates exceed it."""
    return Reference(original, **options)._run("power", candidates, {})


@with_every_option
def audit(original: TableLike, candidates: Any, **options: Unpack[Keywords]) -> Result:
    """Compare, with privacy risks, a detector and, for a `target`, usefulness.

    It needs a `holdout`: real rows that the generator never saw.
    """
    return Reference(original, **options)._run("audit", candidates, {})


@with_every_option
def paired(references: Any, samples: Any, **options: Unpack[Keywords]) -> Result:
    """Score each sample against its own reference. The result's columns are the cases.

    Both are arrays [case, value], or lists of 1-D arrays of any lengths. A dict of such samples is
    many candidates. Given `replicates`, it also does what `bootstrap` does.
    """
    require_known(options)
    settings, request = paired_settings(options), Request().updated(options)
    resamples = options.get("replicates") is not None
    reference, candidates = paired_inputs(references, samples, settings, request, resamples)
    command: Command = "bootstrap" if resamples else "compare"
    return _result(run(command, reference, candidates, settings, request), depth=1)


@with_every_option
def clean(original: TableLike, candidate: TableLike, **options: Unpack[Keywords]) -> TableLike:
    """Return the candidate without its copied and impossible rows, as the same kind of table.

    A file gives an Arrow table. Values that only lack the original's rounding are rounded. Raises
    NotCleanableError where dropping rows would hide copies, show who is real or bias the table.
    """
    return Reference(original, **options).clean(candidate)
