"""When the real tables cannot bear an audit, and the outcome that says so."""

from samedist.core.limits import FEWEST_ATTACKED
from samedist.count.workspace import Workspace
from samedist.results.findings import UNJUDGED, Finding
from samedist.score.copies.wording import HOLDOUT_COPIES
from samedist.score.family import Batch, Outcome


def obstacle(workspace: Workspace) -> Finding | None:
    """Say why nothing can be measured against this holdout, if that is so."""
    original, holdout = workspace.original, workspace.holdout
    assert holdout
    if holdout.overlap:
        text = (
            f"The holdout overlaps the original: {holdout.overlap}. That would hide a leak, so "
            "nothing was measured against it. Give a holdout of people whom the original lacks."
        )
        return Finding(UNJUDGED, None, text)
    entity, unit = original.entity, "entities" if original.entity else "rows"
    for role, size in (
        ("holdout", len(holdout.entities) if holdout.entities else holdout.rows),
        ("original", len(entity.entities) if entity else original.rows),
    ):
        if size < FEWEST_ATTACKED:
            text = (
                f"The {role} is too small to tell: an audit needs {FEWEST_ATTACKED} {unit} in each "
                f"real table, and it has {size}. So nothing was measured against the holdout."
            )
            return Finding(UNJUDGED, None, text)
    return None


def unjudged(batch: Batch, why: Finding) -> Outcome:
    """Leave every field null."""
    return Outcome(findings={i: [why] for i in range(len(batch.rows))}, messages=[why.text])


def tainted(batch: Batch) -> dict[int, list[Finding]]:
    """Return the candidates that hold the holdout's rows or keys, each with the finding on that."""
    text = (
        "It holds rows or keys of the holdout, so its risks cannot be measured against that. "
        "Fit the generator to the original alone."
    )
    return {
        i: [Finding(UNJUDGED, None, text)]
        for i, findings in batch.findings.items()
        if any(finding.kind == HOLDOUT_COPIES for finding in findings)
    }
