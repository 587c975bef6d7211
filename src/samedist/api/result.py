"""The result of a run, and the ways to use it from Python."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from samedist.api.baselines import baseline_without_data
from samedist.api.policies import require_checked, with_policy
from samedist.core.arrays import Array
from samedist.core.errors import InputError, suggestion
from samedist.explain.entries import entry_named
from samedist.explain.findings import findings_of
from samedist.explain.gate_message import failure_lines
from samedist.judge.gate import Gate
from samedist.options.settings import OPTIONS, Limits, Request, Settings
from samedist.results.record import PolicyInfo, Record
from samedist.results.saving import plain
from samedist.results.scores import Scores
from samedist.run.gating import gated_anew
from samedist.score import catalogue
from samedist.write import document, frames, writers
from samedist.write.tabular import to_arrow
from samedist.write.text import visible


class Holdout:
    """The holdout's numbers: each is one row of what the result gives for the candidates."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores

    def __getitem__(self, name: str) -> Any:
        """Return a column's field as [column], or else the table's one value."""
        return _field(self._scores, name)[0]

    def __iter__(self) -> Iterator[str]:
        return _field_names(self._scores)

    @property
    def name(self) -> str:
        return self._scores.names[0]

    @property
    def distance(self) -> float:
        """The mean over its columns."""
        return float(self._scores.by_candidate["distance"][0])

    def __repr__(self) -> str:
        return f"<samedist holdout {self.name!r}: distance {self.distance:.4f}>"


def _field_names(scores: Scores) -> Iterator[str]:
    return iter(scores.by_column | scores.by_candidate)


def _writable(fields: dict[str, Array], name: str) -> Array:
    """Return a field as a plain array. Until now it may be float32, or a view of one row."""
    if fields[name].dtype.char == "f":
        fields[name] = fields[name].astype(float)
    elif not fields[name].flags.writeable:
        fields[name] = fields[name].copy()
    return fields[name]


def _field(scores: Scores, name: str) -> Array:
    for fields in (scores.by_column, scores.by_candidate):
        if name in fields:
            return _writable(fields, name)
    raise KeyError(f"The result has no {name!r}.{suggestion(str(name), _field_names(scores))}")


class Result:
    """The scores of a run. The parts that the JSON output has are plain lists and dicts.

    The examples of its methods go on from this one.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> real, fresh = random.normal(size=(2, 500, 3)).cumsum(axis=2)
    >>> shuffled = random.permuted(fresh, axis=0)
    >>> result = samedist.compare(real, {"shuffled": shuffled, "faithful": fresh})
    >>> result
    <samedist.Result of compare: 2 candidates × 3 columns, on the ...>
    """

    def __init__(self, record: Record, inputs: Iterable[Path] = ()) -> None:
        self._record = record
        self._inputs = [path.absolute() for path in inputs]  # which `save` will not overwrite

    def __getitem__(self, name: str) -> Array:
        """Return a field's values.

        Parameters
        ----------
        name : str
            A field of a column, or else of a candidate.

        Returns
        -------
        array
            [candidate, column] or [candidate], in the order given. Null is NaN, and true is 1.

        Examples
        --------
        >>> result["differs"].shape, result["rank"]
        ((2, 3), array([2., 1.]))
        """
        return _field(self._record.scores, name)

    def __iter__(self) -> Iterator[str]:
        """Yield the names of its fields."""
        return _field_names(self._record.scores)

    @property
    def holdout(self) -> Holdout | None:
        """The holdout's numbers, as in `result.holdout["ks"]`. None if the run had no holdout."""
        return Holdout(self._record.holdout) if self._record.holdout else None

    @property
    def version(self) -> str | None:
        """The version of samedist that made it. Format 1 did not record one."""
        return self._record.version

    @property
    def by_column(self) -> dict[str, Array]:
        """Each field of a column, as an array [candidate, column]."""
        fields = self._record.scores.by_column
        return {name: _writable(fields, name) for name in fields}

    @property
    def by_candidate(self) -> dict[str, Array]:
        """Each field of a candidate, as an array [candidate]."""
        fields = self._record.scores.by_candidate
        return {name: _writable(fields, name) for name in fields}

    @property
    def names(self) -> list[str]:
        """The candidates' names, in the order given."""
        return self._record.names

    @property
    def column_names(self) -> list[str]:
        """The compared columns' names."""
        return self._record.column_names

    @property
    def distance(self) -> Array:
        """Each candidate's mean distance over its columns."""
        return self.by_candidate["distance"]

    @property
    def ranking(self) -> list[str]:
        """The names of the candidates that were scored, best first."""
        return self._record.ranking

    @property
    def errors(self) -> dict[str, str]:
        """Why each unreadable candidate could not be scored."""
        return self._record.errors

    @property
    def command(self) -> str:
        """The one that made it, such as `compare`."""
        return self._record.command

    @property
    def complete(self) -> bool:
        """False if the run was stopped early."""
        return self._record.complete

    @property
    def device(self) -> str:
        """Where it was counted: cpu, gpu or mixed."""
        return self._record.device

    @property
    def messages(self) -> list[str]:
        """The run's notes."""
        return self._record.messages

    @property
    def settings(self) -> dict[str, Any]:
        """Those that the numbers depend on."""
        return plain(self._record.settings)

    @property
    def original(self) -> dict[str, Any]:
        """The original's name and size."""
        return plain(self._record.original)

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """Of an audit: each table's name, role, rows and SHA-256."""
        return plain(self._record.inputs or [])

    @property
    def entity(self) -> str | None:
        """The column that names whom each row belongs to."""
        return self._record.entity

    @property
    def columns(self) -> list[dict[str, Any]]:
        """Each compared column's name and kind."""
        return plain(self._record.columns)

    @property
    def skipped(self) -> list[dict[str, str]]:
        """The columns that were not compared, each with the reason."""
        return plain(self._record.skipped)

    @property
    def checked_rules(self) -> list[dict[str, Any]]:
        """The rules that the candidates were held to, declared and learned."""
        return plain(self._record.rules or [])

    @property
    def generators(self) -> list[dict[str, Any]]:
        """The candidates named `generator/run`, summed up by generator."""
        return plain(self._record.generators or [])

    @property
    def gate(self) -> dict[str, Any] | None:
        """What the gate asked, and what failed it. None if there was none."""
        return plain(self._record.gate)

    @property
    def study(self) -> list[dict[str, Any]] | None:
        """Of `power`: a row for each size, column and metric."""
        return plain(self._record.study)

    @property
    def detail(self) -> dict[str, Any] | None:
        """The counts that plots are drawn from."""
        return plain(self._record.detail)

    def check(
        self,
        max: Limits | None = None,
        fail_on_different: bool | None = None,
        tolerance: float | None = None,
        min: Limits | None = None,
        *,
        risk_tolerance: float | None = None,
        no_worse_than: "Result | str | os.PathLike[str] | None" = None,
        policy: str | os.PathLike[str] | None = None,
    ) -> None:
        """Assert that every candidate passes this gate, or else the run's own.

        Parameters
        ----------
        max, min : float, str, list or dict, optional
            What `--max` and `--min` take, or a dict by METRIC or COLUMN:METRIC.
        fail_on_different : bool, optional
            Fail if any column differs beyond chance, or a candidate has too few rows.
        tolerance : float, optional
            Judge the columns anew, with this in place of the run's tolerance.
        risk_tolerance : float, optional
            The risk that is accepted, in an audit.
        no_worse_than : Result, str or path, optional
            The result of an earlier release, or its JSON file. Fail what is worse than there.
        policy : str or path, optional
            A TOML file of options. Those of a gate apply, unless they are given here.

        Raises
        ------
        AssertionError
            With the command's message, if a candidate fails.

        Examples
        --------
        >>> result.check(max={"ks": 0.2})
        >>> result.check(fail_on_different=True, tolerance=0.02)
        Traceback (most recent call last):
        AssertionError: The gate failed:
        shuffled, column ...
        """
        __tracebackhide__ = True  # so that pytest points at the caller
        given = {
            "max": max,
            "min": min,
            "fail_on_different": fail_on_different,
            "tolerance": tolerance,
            "risk_tolerance": risk_tolerance,
            "no_worse_than": no_worse_than,
            "policy": policy,
        }
        in_force = with_policy("report", given_options(given), self.command == "audit")
        record = gated_by(self._record, in_force)
        if not record.gate:
            raise InputError("check needs max, min, fail_on_different or no_worse_than.")
        if lines := failure_lines(record, record.gate.failures):
            raise AssertionError("\n".join(map(visible, lines)))

    def leaderboard(self) -> Any:
        """Tabulate the candidates' own fields.

        Returns
        -------
        pandas.DataFrame
            A row for each candidate, by rank, and the holdout last.

        Examples
        --------
        >>> result.leaderboard()["candidate"].tolist()
        ['faithful', 'shuffled']
        """
        return frames.leaderboard(self._record)

    def findings(self, candidate: str | int | None = None) -> list[dict[str, Any]]:
        """List what is wrong with a candidate, worst first.

        Parameters
        ----------
        candidate : str or int, optional
            A name, also the holdout's. By default, the best.

        Returns
        -------
        list of dict
            As in the JSON output. Each has its sentence in `text`.

        Examples
        --------
        >>> "relation" in [finding["kind"] for finding in result.findings("shuffled")]
        True
        """
        return plain(list(findings_of(entry_named(self._record, candidate))))

    def pairs(self, candidate: str | int | None = None) -> Any:
        """Tabulate each column's worst pair, each pair once, worst first.

        Parameters
        ----------
        candidate : str or int, optional
            A name, also the holdout's. By default, the best.

        Returns
        -------
        pandas.DataFrame
            `first`, `second`, `distance`, `correlation` and `original_correlation`.

        Examples
        --------
        >>> result.pairs("shuffled").loc[0, ["first", "second"]].tolist()
        ['1', '2']
        """
        catalogue.require_computed("relation", self._record.settings.metrics, "pairs()")
        return frames.pairs(self._record, entry_named(self._record, candidate))

    def rules(self, candidate: str | int | None = None) -> Any:
        """Tabulate the rules that a candidate breaks, worst first.

        Parameters
        ----------
        candidate : str or int, optional
            A name, also the holdout's. By default, the best.

        Returns
        -------
        pandas.DataFrame
            `rule`, and the `rows` and `original_rows` that break it.

        Examples
        --------
        >>> tables = ({"x": values} for values in (abs(real[:, 0]), [1.5, -1.5]))
        >>> samedist.compare(*tables, rule="x >= 0").rules()[["rule", "rows"]].values.tolist()
        [['x >= 0', 1]]
        """
        catalogue.require_computed("broken", self._record.settings.metrics, "rules()")
        return frames.rules(entry_named(self._record, candidate))

    def subgroups(self, candidate: str | int | None = None) -> Any:
        """Tabulate a candidate's subgroups, in a run with `within`.

        Parameters
        ----------
        candidate : str or int, optional
            A name, also the holdout's. By default, the best.

        Returns
        -------
        pandas.DataFrame
            A row for each subgroup and column, with the subgroup's size and the column's fields.

        Examples
        --------
        >>> tables = ({"x": table[:, 0], "sex": ["f", "m"] * 250} for table in (real, fresh))
        >>> samedist.compare(*tables, within="sex").subgroups()["subgroup"].tolist()
        ['f', 'm']
        """
        return frames.subgroups(self._record, entry_named(self._record, candidate))

    def coefficients(self, candidate: str | int | None = None) -> Any:
        """Tabulate the linear model of an audit with a `target`.

        Parameters
        ----------
        candidate : str or int, optional
            A name, also the holdout's. By default, the best.

        Returns
        -------
        pandas.DataFrame
            A row for each term, with its coefficient in the original and in the candidate.

        Examples
        --------
        >>> audited = samedist.audit(real, fresh[:250], holdout=fresh[250:], target="2")
        >>> len(audited.coefficients())
        2
        """
        metrics = self._record.settings.metrics
        catalogue.require_computed("coefficient_overlap", metrics, "coefficients()")
        return frames.records(entry_named(self._record, candidate), "coefficients")

    def plot(
        self,
        candidate: str | int | None = None,
        column: str | int | Sequence[str | int] | None = None,
        other: str | int | None = None,
        *,
        view: str = "shares",
    ) -> Any:
        """Draw one of the report's figures.

        Parameters
        ----------
        candidate : str or int, optional
            A name, also the holdout's. By default, the best.
        column, other : str or int, optional
            One column, or a pair to draw in both tables. With none, the relations of all pairs.
        view : {"shares", "cumulative", "trees"}
            How one column is drawn.

        Returns
        -------
        plotly.graph_objects.Figure
            The original beside the candidate.

        Raises
        ------
        InputError
            If the result did not keep that plot. It says how to get it.

        Examples
        --------
        >>> figure = result.plot("shuffled", "1", "2")
        """
        from samedist.write.figures.gallery import plot

        columns = [column] if isinstance(column, str | int | None) else column
        names = [str(name) for name in (*columns, other) if name is not None]
        return plot(self._record, entry_named(self._record, candidate), names, view)

    def to_dict(self) -> dict[str, Any]:
        """Return what the JSON output holds.

        Returns
        -------
        dict
            Plain values, with the candidates by rank.

        Examples
        --------
        >>> result.to_dict()["candidates"][0]["name"]
        'faithful'
        """
        return document.as_plain(self._record)

    def to_arrow(self) -> pa.Table:
        """Return what the CSV output holds.

        Returns
        -------
        pyarrow.Table
            A row for each candidate and column; for `power`, the study.

        Examples
        --------
        >>> result.to_arrow().num_rows
        6
        """
        return to_arrow(self._record)

    def to_pandas(self) -> Any:
        """Return `to_arrow` as a frame.

        Returns
        -------
        pandas.DataFrame
            A row for each candidate and column; for `power`, the study.

        Examples
        --------
        >>> len(result.to_pandas())
        6
        """
        return self.to_arrow().to_pandas()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a file.

        Parameters
        ----------
        path : str or path
            It ends in .json, .csv, .parquet, .html or .xml (JUnit), and is none of the inputs.

        Examples
        --------
        >>> result.save("report.html")
        """
        writers.save(self._record, Path(path), self._inputs)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Result":
        """Open a result that was saved as JSON, by this version or an earlier one.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        Result
            Its candidates are in the order of their ranks.

        Examples
        --------
        >>> result.save("result.json")
        >>> samedist.Result.load("result.json").names
        ['faithful', 'shuffled']
        """
        from samedist.write.loading import load

        return cls(load(Path(path)), [Path(path)])

    def __repr__(self) -> str:
        size = f"{len(self.names):,} candidates × {len(self.column_names):,} columns"
        return f"<samedist.Result of {self.command}: {size}, on the {self.device}>"

    def __str__(self) -> str:
        from samedist.write.terminal import as_text

        return as_text(self._record)

    def _repr_html_(self) -> str:
        from samedist.write.report import notebook_html

        return notebook_html(self._record)


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse unknown keywords, and take the record of a result that is `no_worse_than`."""
    for name in options.keys() - OPTIONS.keys():
        raise InputError(f"There is no option {name!r}.{suggestion(name, OPTIONS)}")
    if isinstance(earlier := options.get("no_worse_than"), Result):
        return {**options, "no_worse_than": earlier._record}
    return dict(options)


def gated_by(record: Record, options: Mapping[str, Any]) -> Record:
    """Return a finished run under the gate that some options set, or else under its own."""
    request = Request().updated(options)
    settings = Settings().updated(options)
    if request.policy:
        require_checked(request.policy, record)
    gate = Gate.requested(request, baseline_without_data(request.no_worse_than, record))
    tolerance = None if options.get("tolerance") is None else settings.tolerance
    record = gated_anew(record, gate, tolerance, settings.risk_tolerance)
    if request.policy:
        record.policy = PolicyInfo(request.policy.path.name, request.policy.sha256)
    return record


class Interrupted(KeyboardInterrupt):
    """A run was stopped early. `result` holds what was finished, marked incomplete."""

    def __init__(self, result: Result) -> None:
        super().__init__("the run was interrupted")
        self.result = result


class ClusterLostError(RuntimeError):
    """The Dask scheduler or every worker went away. `result` holds what was finished."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result
