"""The Python functions. Their keywords mirror the command's options."""

import warnings
from collections.abc import Mapping
from typing import Any, Unpack

from samedist.api.cleaning import cleaned
from samedist.api.keywords import with_every_option
from samedist.api.pairing import paired_inputs, paired_settings
from samedist.api.policies import resolved, with_policy
from samedist.api.related import run_related
from samedist.api.result import ClusterLostError, Interrupted, Result, given_options
from samedist.api.run import PreparedReference, run
from samedist.api.steps import RunOutcome
from samedist.core.errors import InputError, listed
from samedist.options.policy import Policy
from samedist.options.settings import Keywords, Request, Settings, TableLike
from samedist.results.record import Command
from samedist.results.saving import plain
from samedist.run.cluster import WorkersGoneError
from samedist.score import catalogue
from samedist.write.cleaned import as_given


class Reference:
    """An original prepared once, to score candidates against many times.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> real, fresh = random.normal(size=(2, 500, 3))
    >>> reference = samedist.Reference(real, metrics="per_column")
    >>> [bool(reference.compare(fresh + shift)["differs"].any()) for shift in (0, 1)]
    [False, True]
    """

    @with_every_option
    def __init__(self, original: TableLike, **options: Unpack[Keywords]) -> None:
        """Prepare the original. The keywords are the defaults of every later call.

        Parameters
        ----------
        original : table
            The real data: a path, a frame, a dict of columns or an array [row, column].
        """
        self._given = given_options(options) | {"policy": Policy.of(options.get("policy"))}
        self._given = {name: value for name, value in self._given.items() if value is not None}
        in_force = with_policy("Reference", self._given)
        self._settings = Settings().updated(in_force)
        catalogue.selected(self._settings.metrics)
        self._reference = PreparedReference.of(
            original, self._settings, Request().updated(in_force)
        )

    @property
    def columns(self) -> list[dict[str, Any]]:
        """The name, kind and grid of each compared column."""
        return plain(self._reference.original.described)

    @property
    def skipped(self) -> list[dict[str, str]]:
        """The columns that are not compared, each with the reason."""
        return plain(self._reference.original.skipped)

    @with_every_option
    def compare(self, candidates: Any, **options: Unpack[Keywords]) -> Result:
        """Score and rank the candidates. See `samedist.compare`."""
        return self._run("compare", candidates, options)

    @with_every_option
    def bootstrap(self, candidates: Any, **options: Unpack[Keywords]) -> Result:
        """Compare, with intervals, p-values and ties. See `samedist.bootstrap`."""
        return self._run("bootstrap", candidates, options)

    @with_every_option
    def power(self, candidates: Any = None, **options: Unpack[Keywords]) -> Result:
        """Find the chance level and the power by size. See `samedist.power`."""
        return self._run("power", candidates, options)

    @with_every_option
    def audit(self, candidates: Any, **options: Unpack[Keywords]) -> Result:
        """Compare, with privacy risks and usefulness. See `samedist.audit`."""
        return self._run("audit", candidates, options)

    @with_every_option
    def clean(self, candidate: TableLike, **options: Unpack[Keywords]) -> TableLike:
        """Drop the copied and impossible rows. See `samedist.clean`."""
        reference, settings, request = self._for_call("clean", options)
        found = cleaned(reference, candidate, settings, request)
        original = reference.original
        return as_given(candidate, found.table, found.kept, found.rounded, original, settings)

    def _for_call(
        self, command: str, options: Mapping[str, Any]
    ) -> tuple[PreparedReference, Settings, Request]:
        """Put a call's options over the Reference's, and those over the policy's."""
        options = given_options(options)
        # For a request None counts: it takes away the Reference's gate, say.
        cleared = {name for name in Request.options() if options.get(name, True) is None}
        given = self._given | {name: value for name, value in options.items() if value is not None}
        if "policy" in cleared:
            given["policy"] = None
        in_force = with_policy(command, given) | dict.fromkeys(cleared)
        settings = resolved(self._settings.for_prepared(in_force), command)
        request = Request().updated(in_force)
        reference = self._reference
        if request.holdout is not self._given.get("holdout"):
            reference = reference.with_holdout(request.holdout)
        return reference, settings, request

    def _run(self, command: Command, candidates: Any, options: Mapping[str, Any]) -> Result:
        """Run a command. Only what users call may call this, for the warning to point at them."""
        reference, settings, request = self._for_call(command, options)
        return _result(run(command, reference, candidates, settings, request), depth=2)


def _result(outcome: RunOutcome, depth: int) -> Result:
    """Raise what stopped a run, or warn the caller who is `depth` functions up."""
    result = Result(outcome.record, outcome.inputs)
    if isinstance(outcome.stopped_by, KeyboardInterrupt):
        raise Interrupted(result) from outcome.stopped_by
    if isinstance(outcome.stopped_by, WorkersGoneError):
        raise ClusterLostError(str(outcome.stopped_by), result) from outcome.stopped_by
    outcome.finished()
    if errors := result.errors:
        if len(errors) == len(result.names):
            raise InputError(next(iter(errors.values())))
        message = f"Could not read {listed(errors)}. {next(iter(errors.values()))}"
        warnings.warn(f"{message} See result.errors.", stacklevel=depth + 2)
    return result


@with_every_option
def compare(original: TableLike, candidates: Any, **options: Unpack[Keywords]) -> Result:
    """Score each candidate against the original, and rank them.

    Parameters
    ----------
    original : table
        The real data: a path, a frame, a dict of columns or an array [row, column].
    candidates : table or tables
        One table; a list, iterator or dict of tables; a folder or a glob; or an array [candidate,
        row, column].

    Returns
    -------
    Result
        Each candidate's metrics, verdicts and findings. A gate that fails raises nothing until
        `Result.check` is called.

    Raises
    ------
    InputError
        If the input is bad, or no candidate can be read. If only some cannot, it warns.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> real, fresh = random.normal(size=(2, 500, 3))
    >>> result = samedist.compare(real, {"shifted": fresh + 1, "faithful": fresh})
    >>> result.ranking
    ['faithful', 'shifted']
    """
    return Reference(original, **options)._run("compare", candidates, {})


@with_every_option
def bootstrap(original: TableLike, candidates: Any, **options: Unpack[Keywords]) -> Result:
    """Compare, with intervals, permutation p-values and ties for best.

    Parameters
    ----------
    original, candidates
        As for `compare`.

    Returns
    -------
    Result
        That of `compare`, with fields such as `ks_low`, `ks_perm_p` and `tied_for_best`.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> real, fresh = random.normal(size=(2, 500, 3))
    >>> result = samedist.bootstrap(real, [fresh, fresh + 1], replicates=100)
    >>> result["tied_for_best"]
    array([1., 0.])
    """
    return Reference(original, **options)._run("bootstrap", candidates, {})


@with_every_option
def power(original: TableLike, candidates: Any = None, **options: Unpack[Keywords]) -> Result:
    """Find the distance that chance gives at each size, and how often candidates exceed it.

    Parameters
    ----------
    original : table
        The real data: a path, a frame, a dict of columns or an array [row, column].
    candidates : table or tables, optional
        As for `compare`. Without any, only the thresholds are found.

    Returns
    -------
    Result
        That of `compare`. Its `study` has a row for each size, column and metric.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> real, fresh = random.normal(size=(2, 500, 3))
    >>> result = samedist.power(real, {"shifted": fresh + 2}, sizes=[50], replicates=100)
    >>> result.study[0]["power"]
    {'shifted': 1.0}
    """
    if options.get("within") is None:  # nor a policy's
        options["within"] = ()
    return Reference(original, **options)._run("power", candidates, {})


@with_every_option
def audit(original: TableLike, candidates: Any, **options: Unpack[Keywords]) -> Result:
    """Compare, with privacy risks, a detector and, for a `target`, usefulness.

    It needs a `holdout`: real rows that the generator never saw.

    Parameters
    ----------
    original, candidates
        As for `compare`.

    Returns
    -------
    Result
        That of `compare`, with fields such as `membership`, `inference` and `detection`.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> real, holdout = random.normal(size=(2, 500, 3))
    >>> result = samedist.audit(real, real + 1e-4, holdout=holdout, metrics="membership")
    >>> bool(result["membership"][0] > 0.9)
    True
    """
    return Reference(original, **options)._run("audit", candidates, {})


@with_every_option
def related(original: Any, candidates: Any, **options: Unpack[Keywords]) -> Result:
    """Compare databases: each table's own columns, and how the tables are linked.

    Parameters
    ----------
    original : database
        The real data: a dict of tables by name, a folder of tables, or a SQLite or DuckDB file.
    candidates : database or databases
        One database; a list or a dict of databases; or a glob.

    Returns
    -------
    Result
        That of `compare`, with columns named `table.column`.

    Examples
    --------
    >>> def shop(seed):
    ...     random = np.random.default_rng(seed)
    ...     users = {"id": np.arange(200), "age": random.normal(40, 9, 200)}
    ...     orders = {"user": random.integers(200, size=400), "price": random.gamma(2, size=400)}
    ...     return {"users": users, "orders": orders}
    >>> result = samedist.related(shop(0), {"fresh": shop(1)}, link="orders.user=users.id")
    >>> result.column_names[:3]
    ['users.age', 'users.number of orders', 'users.mean of orders.price']
    """
    in_force = with_policy("related", given_options(options))
    settings = resolved(Settings().updated(in_force), "related")
    request = Request().updated(in_force)
    return _result(run_related(original, candidates, settings, request), depth=1)


@with_every_option
def paired(references: Any, samples: Any, **options: Unpack[Keywords]) -> Result:
    """Score each sample against its own reference.

    Given `replicates`, it also does what `bootstrap` does.

    Parameters
    ----------
    references : array or list
        An array [case, value], or a list of 1-D arrays of any lengths.
    samples : array, list or dict
        The same, with a sample for each reference. A dict of those is many candidates.

    Returns
    -------
    Result
        Its columns are the cases.

    Examples
    --------
    >>> result = samedist.paired([[1, 2, 3, 4], [5, 6]], [[1, 2, 3, 4], [7, 8, 9]])
    >>> result["ks"]
    array([[0., 1.]])
    """
    in_force = with_policy("paired", given_options(options))
    settings = paired_settings(in_force)
    request = Request().updated(in_force)
    resamples = options.get("replicates") is not None
    reference, candidates = paired_inputs(references, samples, settings, request, resamples)
    command: Command = "bootstrap" if resamples else "compare"
    return _result(run(command, reference, candidates, settings, request), depth=1)


@with_every_option
def clean(original: TableLike, candidate: TableLike, **options: Unpack[Keywords]) -> TableLike:
    """Return the candidate without its copied and impossible rows.

    Values that only lack the original's rounding are rounded.

    Parameters
    ----------
    original, candidate : table
        Each is a path, a frame, a dict of columns or an array [row, column].

    Returns
    -------
    table
        The same kind of table as the candidate. A file gives an Arrow table.

    Raises
    ------
    NotCleanableError
        Where dropping rows would hide copies, show who is real or bias the table.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> real, fresh = random.normal(size=(2, 500, 3))
    >>> leaky = np.vstack([fresh, real[:50]])
    >>> len(samedist.clean(real, leaky))
    500
    """
    return Reference(original, **options).clean(candidate)
