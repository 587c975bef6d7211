"""The family itself: what it declares, and how the kinds of copy make `copied`."""

from dataclasses import dataclass

import numpy as np

from samedist.core.arrays import offsets_of
from samedist.core.thresholds import DROPPABLE_CHANCE_SHARE, LEAST_ADDED_COPIES, WIDESPREAD_COPIES
from samedist.count.encoded import Encoded
from samedist.count.workspace import Needs, Workspace
from samedist.results.findings import UNJUDGED, Finding
from samedist.results.metrics import DType, Field, Flaw, Level, Metric
from samedist.results.scores import OBJECTS, nulls
from samedist.score.copies import findings, identifiers, listing, margins
from samedist.score.copies.chance import excess
from samedist.score.copies.designs import design_of
from samedist.score.copies.equal import EqualRows, EqualSearch, encoded_holdout
from samedist.score.copies.exact import Matches
from samedist.score.copies.identifiers import Checked
from samedist.score.copies.listing import Listing
from samedist.score.copies.margins import NearShares
from samedist.score.copies.near import NearSearch
from samedist.score.copies.real_rows import EVERY_COLUMN
from samedist.score.family import Batch, Family, Outcome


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
        "Mend the generator, or let samedist clean drop such rows where that is safe",
    ),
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
            return _Searches(equal, NearSearch(workspace, original, equal.by_row.table, columns))

    def score(self, fitted: _Searches | None, batch: Batch) -> Outcome:
        if not fitted and not batch.workspace.original.identifiers:
            return Outcome()
        count = len(batch.rows)
        is_listed = self.name in batch.workspace.listed
        listings = [Listing() for _ in range(count)] if is_listed else []
        outcome = Outcome({f.name: nulls(f.dtype in OBJECTS, (count,)) for f in COPIED.fields})
        copied = outcome.by_candidate["copied"]
        copied[:] = 0
        found = _score_rows(fitted, batch, outcome, listings) if fitted else []
        if fitted and batch.workspace.original.units.largest > 1:
            _score_units(fitted.equal, batch, outcome, listings)
        _score_identifiers(batch, outcome, listings)
        for i, equal in enumerate(found):
            if equal.doubted and not copied[i]:
                copied[i] = np.nan
                outcome.findings[i].append(_of_doubt(equal.doubted, equal.doubts_repeats, batch))
        outcome.by_candidate["possible_copy"] = (copied > 0).astype(float)
        outcome.flagged = {i: listed.table() for i, listed in enumerate(listings)}
        return outcome


def _of_doubt(matches: Matches, of_repeats: bool, batch: Batch) -> Finding:
    holdout = batch.workspace.holdout  # a sound one leaves no doubt
    unsound = findings.UnsoundHoldout(holdout.overlap, holdout.units.noun) if holdout else None
    evidence = findings.DoubtedMatches(
        matches.share, _left_out(matches, batch), of_repeats, unsound
    )
    return Finding(UNJUDGED, COPIED.name, evidence=evidence)


def _score_rows(
    fitted: _Searches, batch: Batch, outcome: Outcome, listings: list[Listing]
) -> list[EqualRows]:
    """Score the exact, partial and near copies, and return each candidate's equal rows."""
    values = outcome.by_candidate
    found = fitted.equal.search(batch)
    if listings:
        outcome.unlisted |= listing.add_equal_rows(batch, fitted.equal, found, listings)
    near_copies = _near_copies(fitted.near, batch, outcome, listings)
    near_holdout = _near_copies(_near_holdout(fitted, batch), batch, outcome, [])
    for i, (equal, nearby) in enumerate(zip(found, near_copies, strict=True)):
        exact, partial = _strongest(equal.original)
        changed = _left_out(partial, batch) if partial.excess > exact.excess else None
        # A near copy is no exact one, so those two add up.
        values["copied"][i] = max(min(exact.excess + nearby.excess, 1), partial.excess)
        for kind, shares in (
            ("exact_copies", exact),
            ("partial_copies", partial),
            ("near_copies", nearby),
        ):
            values[kind][i] = shares.share
            values[f"{kind}_chance"][i] = shares.chance
        values["changed_column"][i] = changed
        if equal.is_verbatim or partial.excess - exact.excess >= WIDESPREAD_COPIES:
            outcome.unlisted.add(i)
        if equal.is_verbatim:
            values["copied"][i] = 1
            outcome.findings[i].append(findings.VERBATIM)
        elif values["copied"][i]:
            outcome.findings[i] += findings.of_rows(exact, partial, changed, nearby)
        if equal.holdout:
            _score_holdout(equal.holdout, near_holdout[i], batch, outcome, i)
    return found


def _strongest(found: list[Matches]) -> tuple[Matches, Matches]:
    """Return the exact matches, and the strongest partial ones."""
    exact, *others = found
    return exact, max(others, key=lambda matches: (matches.excess, matches.rows), default=exact)


def _left_out(matches: Matches, batch: Batch) -> str | None:
    columns = batch.workspace.original.columns
    return None if matches.left_out == EVERY_COLUMN else columns[matches.left_out].name


def _score_holdout(
    found: list[Matches], nearby: NearShares, batch: Batch, outcome: Outcome, i: int
) -> None:
    """Add one candidate's copies of the holdout, or tell of the gaps that the holdout shows."""
    exact, partial = _strongest(found)
    matches = partial if partial.adds_copies_to(exact) else exact
    if taken := max(exact.excess + nearby.excess, matches.excess):
        copied = outcome.by_candidate["copied"]
        holdout = batch.workspace.holdout
        # A row that both real tables have counts once.
        of_original = 0 if holdout and holdout.overlap else copied[i]
        copied[i] = max(copied[i], min(taken + of_original, 1))
        outcome.findings[i].append(
            findings.of_matches(matches, _left_out(matches, batch), of_holdout=True)
            if matches.excess >= nearby.excess
            else findings.of_near(nearby, of_holdout=True)
        )
    elif gaps := next((matches for matches in found if matches.has_gaps), None):
        outcome.findings[i].append(findings.of_gaps(_left_out(gaps, batch)))


def _near_holdout(fitted: _Searches, batch: Batch) -> NearSearch | None:
    workspace = batch.workspace
    holdout = workspace.holdout
    equal = fitted.equal.holdout(batch)
    if not fitted.near or not holdout or not equal:
        return None
    columns = fitted.near.columns

    def prepare() -> NearSearch:
        with workspace.backend.lasting():
            return NearSearch(workspace, encoded_holdout(batch, holdout), equal.table, columns)

    return holdout.cache.get(fitted.near, prepare)


def _near_copies(
    search: NearSearch | None, batch: Batch, outcome: Outcome, listings: list[Listing]
) -> list[NearShares]:
    """Judge each candidate's near copies of one real table, and add them to any listing."""
    workspace = batch.workspace
    encoded = batch.encoded
    if not search or not encoded:
        return [NearShares()] * len(batch.rows)
    rows = encoded.shape.rows
    sizes = np.minimum(rows, workspace.settings.copy_sample or rows)
    measured = search.measure(workspace, encoded, sizes)
    nearby = measured.judged(sizes, rows, workspace.scores_holdout)
    # Listing only a sample's near copies would leave most of them out.
    has_copies = np.array([shares.excess > 0 for shares in nearby])
    listed = np.where((sizes == rows) | has_copies, rows, 0)
    if not listings or not listed.any():
        return nearby
    if (listed != sizes).any():
        measured = search.measure(workspace, encoded, listed)
    for i in np.flatnonzero(listed).tolist():
        own = measured.sample.only(slice(*measured.sample.candidates.searchsorted([i, i + 1])))
        # Rows that an exact comparison has found say nothing of what else is hidden.
        rest = own.only(~np.isin(own.rows, listings[i].rows))
        size = rows[i] - len(np.unique(listings[i].rows))
        over, is_complete = margins.copies_among(rest, size, measured.for_sample)
        if nearby[i].is_least:
            over |= rest.margins > nearby[i].threshold
        listings[i].add(rest.rows[over], rest.original_rows[over], "near")
        if has_copies[i] and not is_complete:
            outcome.unlisted.add(i)
    return nearby


def _score_units(
    search: EqualSearch, batch: Batch, outcome: Outcome, listings: list[Listing]
) -> None:
    """Score the copies of whole units, where they add to those of single rows."""
    assert batch.encoded
    name = batch.workspace.original.units.name
    copied = outcome.by_candidate["copied"]
    hashes = batch.workspace.backend.to_host(batch.encoded.hashes[:, :])
    sides = filter(None, (search.original(batch), search.holdout(batch)))
    for of_holdout, real in zip((False, True), sides, strict=False):
        for i, sample in enumerate(batch.samples):
            if not (found := real.table.whole_units.copies_in(hashes[i], sample.units)):
                continue
            added = excess(found.share, found.chance)
            if added <= (copied[i] and copied[i] + LEAST_ADDED_COPIES):
                continue
            copied[i] = added
            outcome.findings[i].append(findings.of_units(name, found, of_holdout))
            if listings:
                listings[i].add(found.rows, found.original_rows, "whole", of_holdout)
            if listings and found.chance >= DROPPABLE_CHANCE_SHARE * found.share:
                outcome.unlisted.add(i)


def _score_identifiers(batch: Batch, outcome: Outcome, listings: list[Listing]) -> None:
    """Score each candidate's real keys and texts: the original's, and the holdout's."""
    original = batch.workspace.original
    holdout = batch.workspace.holdout
    outcome.by_candidate["copied_identifiers"].fill(())
    tables = {
        False: original.identifiers,
        True: holdout.identifiers if holdout else [],
    }
    # A sample of several candidates is an array of numbers, which has none.
    firsts = offsets_of(sample.names for sample in batch.samples).tolist()
    for i, sample in zip(firsts, batch.samples, strict=False):
        for of_holdout, real in tables.items():
            found = list(identifiers.checked(real, sample, is_original=not of_holdout))
            _score_checked(found, of_holdout, outcome, i)
            if listings and not listings[i].add_checked(found, of_holdout):
                outcome.unlisted.add(i)


def _score_checked(found: list[Checked], of_holdout: bool, outcome: Outcome, i: int) -> None:
    copied = outcome.by_candidate["copied"]
    for name, _, reuse in found:
        if reuse:
            copied[i] = max(copied[i], excess(reuse.share, reuse.chance))
            outcome.findings[i].append(findings.of_text(name, reuse, of_holdout))
    if leaks := [(name, real) for name, values, _ in found for real in values if real.excess]:
        copied[i] = max(copied[i], *(real.excess for _, real in leaks))
        names = tuple(dict.fromkeys(name for name, _ in leaks))
        columns = outcome.by_candidate["copied_identifiers"]
        columns[i] = tuple(dict.fromkeys([*columns[i], *names]))
        are_texts = all(real.are_texts for _, real in leaks)
        outcome.findings[i].append(findings.of_identifiers(names, of_holdout, are_texts))
