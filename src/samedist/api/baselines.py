"""Opens the earlier release that `--no-worse-than` names, where it is a saved result."""

from samedist.core.errors import InputError, counted
from samedist.judge.baseline import baseline_of
from samedist.read.tables import paths
from samedist.read.tables.fingerprints import file_hash
from samedist.results.record import Baseline, Record


def saved_baseline(given: object) -> Baseline | None:
    """Return the release of a record or of its file. It is None for anything else: a table."""
    from samedist.write.loading import is_result, load

    if isinstance(given, Record):
        return only_release(given, None)
    if paths.is_path(given) and is_result(path := paths.as_input(given)):
        sha256 = file_hash(path)
        return only_release(load(path), sha256)
    return None


def baseline_without_data(given: object, record: Record) -> Baseline | None:
    """Return the release to gate a finished run against, which has no original to score it on."""
    if given is None:
        return None
    if baseline := saved_baseline(given):
        return baseline
    scored = record.gate.baseline if record.gate else None
    if scored and scored.sha256 and scored.sha256 == file_hash(given):
        return scored
    if paths.is_path(given) and not paths.as_input(given).exists():
        raise InputError(f"--no-worse-than: {given} does not exist.")
    raise InputError(
        "--no-worse-than needs a saved result here, as a table cannot be scored without the "
        "original. Compare the earlier release with -o last.json, and give that."
    )


def only_release(record: Record, sha256: str | None) -> Baseline:
    """Return a run's one candidate as a release. Raises InputError if it has no such."""
    if not record.complete:
        raise InputError("--no-worse-than: that result is incomplete.")
    if len(record.names) != 1:
        count = counted(len(record.names), "candidate")
        raise InputError(f"--no-worse-than takes one earlier release, and that holds {count}.")
    for cause in record.errors.values():
        raise InputError(f"--no-worse-than: the earlier release could not be read: {cause}")
    return baseline_of(record, sha256)
