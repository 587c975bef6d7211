"""The family itself: what it declares, and how the kinds of copy make `copied`."""

from dataclasses import dataclass

import numpy as np

from samedist.core.arrays import Array
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.metrics import DType, Field, Flaw, Level, Metric
from samedist.results.scores import OBJECTS, nulls
from samedist.score.copies import identifiers, listing, near, wording
from samedist.score.copies.designs import design_of
from samedist.score.copies.equal import EqualRows, EqualSearch, unsoundness
from samedist.score.copies.exact import Matches
from samedist.score.copies.listing import Listing
from samedist.score.copies.near import NearSearch
from samedist.score.copies.real_rows import EVERY_COLUMN
from samedist.score.family import Batch, Family, Outcome

# Where so many rows are copies with one cell changed, the rest are taken for copies too.
WIDESPREAD = 0.5


def _beside_chance(name: str, title: str, meaning: str) -> tuple[Field, Field]:
    usual = Field(f"{name}_chance", "By chance", "What fresh real rows would give.", is_share=True)
    return Field(name, title, meaning, is_share=True), usual


COPIED = Metric(
    name="copied",
    title="Copied",
    meaning="The share of rows that copy a real row or identifier, beyond what chance gives.",
    level=Level.TABLE,
    is_share=True,
    least_columns=2,
    ranks=False,
    part_of="score",
    flaw=Flaw(
        "Copies",
        "copies real data",
        "copying",
        "samedist clean drops such rows where that is safe. If the tables overlap on purpose, give "
        "--max copied=1",
    ),
    remark=wording.exact_matches,
    caveat="Finding no copies is no proof of privacy.",
    beside=(
        *_beside_chance("exact_copies", "Exact copies", "Rows that equal a rare real row."),
        *_beside_chance("partial_copies", "Partial copies", "Rows that do in all columns but one."),
        Field(
            "changed_column",
            "Changed column",
            "That column, if they are beyond chance.",
            DType.TEXT,
        ),
        *_beside_chance(
            "near_copies", "Near copies", "Other rows far nearer to one real row than to the rest."
        ),
        Field(
            "copied_identifiers",
            "Copied identifiers",
            "Columns that name people, and hold the real values.",
            DType.NAMES,
        ),
    ),
)


@dataclass(frozen=True)
class _Searches:
    equal: EqualSearch
    near: NearSearch | None


class Copied(Family[_Searches | None]):
    metrics = (COPIED,)
    needs = Needs.ROWS | Needs.IDENTIFIERS
    flag_schema = listing.SCHEMA

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Searches | None:
        if not original:
            return None
        on_host = workspace.backend.rows.on_host(original)
        design = design_of(workspace.original, on_host)
        equal = EqualSearch(workspace, original, on_host, design)
        columns = design.responses if design else original.shape.row_columns
        if len(columns) < 2:
            return _Searches(equal, None)
        with workspace.backend.lasting():
            return _Searches(equal, NearSearch(workspace, original, on_host, columns))

    def score(self, fitted: _Searches | None, batch: Batch) -> Outcome:
        if not fitted and not batch.workspace.original.identifiers:
            return Outcome()
        count = len(batch.rows)
        listings = [Listing() for _ in range(count * (self.name in batch.workspace.listed))]
        outcome = Outcome({f.name: nulls(f.dtype in OBJECTS, (count,)) for f in COPIED.fields})
        copied = outcome.by_candidate["copied"]
        copied[:] = 0
        found = _score_rows(fitted, batch, outcome, listings) if fitted else []
        _score_identifiers(batch, outcome, listings)
        why = unsoundness(batch.workspace) if batch.workspace.holdout else None
        for i, equal in enumerate(found):
            if equal.doubted and not copied[i]:
                copied[i], changed = np.nan, _left_out(equal.doubted, batch)
                finding = wording.of_unjudged(equal.doubted, changed, equal.doubts_repeats, why)
                outcome.findings[i].append(finding)
        outcome.by_candidate["possible_copy"] = (copied > 0).astype(float)
        outcome.flagged = {i: listed.table() for i, listed in enumerate(listings)}
        return outcome


def _score_rows(
    fitted: _Searches, batch: Batch, outcome: Outcome, listings: list[Listing]
) -> list[EqualRows]:
    values, found = outcome.by_candidate, fitted.equal.search(batch)
    if listings:
        outcome.unlisted |= listing.add_equal_rows(batch, fitted.equal, found, listings)
    nearby = _near_copies(fitted, batch, outcome, listings)
    values["near_copies"], values["near_copies_chance"] = nearby.share, nearby.chance
    for i, equal in enumerate(found):
        exact, partial, changed = _strongest(equal.original, batch)
        # A near copy is no exact one, so those two add up.
        values["copied"][i] = max(min(exact.excess + nearby.excess[i], 1), partial.excess)
        for kind, matches in (("exact_copies", exact), ("partial_copies", partial)):
            values[kind][i] = matches.share
            values[f"{kind}_chance"][i] = matches.chance
        values["changed_column"][i] = changed
        if partial.excess - exact.excess >= WIDESPREAD:
            outcome.unlisted.add(i)
        if equal.is_verbatim:
            values["copied"][i] = 1
            outcome.findings[i].append(wording.VERBATIM)
            outcome.unlisted.add(i)
        elif values["copied"][i]:
            of_near = near.NearCopies(*(float(shares[i]) for shares in nearby))
            outcome.findings[i] += wording.of_rows(exact, partial, changed, of_near)
        if equal.holdout:
            _score_holdout(equal.holdout, batch, outcome, i)
    return found


def _strongest(found: list[Matches], batch: Batch) -> tuple[Matches, Matches, str | None]:
    """Return the exact matches, the strongest partial ones, and their column if they add copies."""
    exact, *others = found
    partial = max(others, key=lambda matches: (matches.excess, matches.rows), default=exact)
    return exact, partial, _left_out(partial, batch) if partial.excess > exact.excess else None


def _left_out(matches: Matches, batch: Batch) -> str | None:
    columns = batch.workspace.original.columns
    return None if matches.left_out == EVERY_COLUMN else columns[matches.left_out].name


def _score_holdout(found: list[Matches], batch: Batch, outcome: Outcome, i: int) -> None:
    exact, partial, _ = _strongest(found, batch)
    matches = partial if partial.adds_copies_to(exact) else exact
    if matches.excess:
        copied, holdout = outcome.by_candidate["copied"], batch.workspace.holdout
        # A row that both real tables have counts once.
        is_shared = holdout and holdout.overlap
        copied[i] = max(copied[i], min(matches.excess + (0 if is_shared else copied[i]), 1))
        outcome.findings[i].append(wording.of_holdout(matches, _left_out(matches, batch)))
    elif gaps := next((matches for matches in found if matches.has_gaps), None):
        outcome.findings[i].append(wording.of_gaps(_left_out(gaps, batch)))


def _near_copies(
    fitted: _Searches, batch: Batch, outcome: Outcome, listings: list[Listing]
) -> near.NearCopies:
    workspace, encoded, search = batch.workspace, batch.encoded, fitted.near
    if not search or not encoded:
        return near.NearCopies(*np.zeros((3, len(batch.rows))))

    def measure(sizes: Array) -> tuple[near.Margins, near.Thresholds]:
        sample = workspace.backend.rows.sample(encoded, sizes)
        new = np.flatnonzero(~fitted.equal.original(batch).has_rows(sample.hashes))
        found = np.zeros((len(near.Margins._fields), len(sample.rows)), np.int64)
        with workspace.searching(search.rows_for_chance(workspace) + len(new)) as advance:
            thresholds = search.thresholds(workspace, advance)
            if len(new):
                found[:, new] = search.margins(
                    workspace, encoded, sample.candidates[new], sample.rows[new], advance
                )
        return near.Margins(*found), thresholds

    rows = encoded.shape.rows
    sizes = np.minimum(rows, workspace.settings.copy_sample or rows)
    measured, thresholds = measure(sizes)
    nearby = near.judged(measured, sizes, thresholds)
    # Listing only a sample's near copies would leave most of them out.
    listed = rows * ((sizes == rows) | (nearby.excess > 0)) * bool(listings)
    if listed.any():
        measured = measured if (listed == sizes).all() else measure(listed)[0]
        for i, start in enumerate((np.cumsum(listed) - listed).tolist()):
            # Rows that an exact comparison has found say nothing of what else is hidden.
            rest = np.setdiff1d(np.arange(listed[i]), listings[i].rows)
            over, is_complete = near.copies_among(measured.only(start + rest), thresholds)
            listings[i].add(rest[over], measured.original_rows[start + rest[over]], "near")
            if nearby.excess[i] and not is_complete:
                outcome.unlisted.add(i)
    return nearby


def _score_identifiers(batch: Batch, outcome: Outcome, listings: list[Listing]) -> None:
    original, holdout = batch.workspace.original, batch.workspace.holdout
    copied, columns = (outcome.by_candidate[name] for name in ("copied", "copied_identifiers"))
    columns.fill(())
    i = 0
    for sample in batch.samples:
        given = sample.identifiers
        ours = [(known, given[known.name]) for known in original.identifiers if known.name in given]
        theirs = holdout.shared_with(sample) if holdout else []
        for of_holdout, pairs in ((False, ours), (True, theirs)):
            names: tuple[str, ...] = ()
            for identifier, shared in pairs:
                found = identifiers.judged(identifier, shared)
                copied[i] = max(copied[i], found.excess)
                names += (identifier.name,) if found.excess else ()
                if listings and of_holdout:
                    listings[i].add_of_holdout(found.rows)
                elif listings:
                    sources = shared.original_rows[shared.values[found.rows]]
                    listings[i].add(found.rows, sources, "exact")
            if names:
                columns[i] = tuple(dict.fromkeys(columns[i] + names))
                outcome.findings[i].append(wording.of_identifiers(names, of_holdout))
        i += len(sample.names)
