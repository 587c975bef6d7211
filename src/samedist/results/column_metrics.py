"""The metrics of one column, which the backends measure. docs/reference/metrics.md defines them."""

from collections.abc import Iterable

from samedist.results.metrics import (
    LABELS,
    ORDERED_KINDS,
    Bound,
    DType,
    Field,
    Measure,
    Metric,
)

# What a column's `note` may say of its null values.
NOTE_ABSENT = "The candidate lacks this column. To leave it out, use --ignore."
NOTE_EMPTY = "The candidate has no value in this column."
NOTE_INFINITE_TREE = "A median tree holds an infinity."
NOTE_NO_ORIGINAL = "The original has no value here."


def _count(name: str, title: str, meaning: str) -> Field:
    return Field(name, title, meaning, DType.INTEGER)


# Differences of shares are measured as whole numbers, over the denominator n·m.
COLUMN_METRICS = (
    Metric(
        name="distance",
        title="Distance",
        meaning="The largest difference found in a column, from 0 (none) to 1.",
        derived=True,
        measures=(
            Measure("count", Bound.M),
            # The label or tail whose share differs most clearly, and the values in it.
            Measure("share_place", Bound.N),
            Measure("share_count", Bound.M),
            # Of numbers and dates: one table's values beyond all of the other's, and beyond noise.
            Measure("below_original", Bound.M, ORDERED_KINDS),
            Measure("above_original", Bound.M, ORDERED_KINDS),
            Measure("below_candidate", Bound.N, ORDERED_KINDS),
            Measure("above_candidate", Bound.N, ORDERED_KINDS),
            # Of labels. A new one is in the candidate alone, and a lost one in the original alone.
            Measure("tv", Bound.TWICE_NM, LABELS),
            Measure("outside", Bound.M, LABELS),
            Measure("label_spread", Bound.REAL, LABELS),  # Σ sqrt(c·(N − c)) over labels
            Measure("new_labels", Bound.M, LABELS),  # how many there are
            Measure("new_label", Bound.M, LABELS),  # the values with the commonest of them
            Measure("lost_label", Bound.N, LABELS),  # likewise
            Measure("lost", Bound.N, LABELS),  # the values with any lost label
            Measure("labels_once", Bound.M, LABELS),  # how many labels the candidate has once
            Measure("labels_twice", Bound.M, LABELS),
        ),
        beside=(
            Field(
                "p", "p", "At most how often chance alone gives such a difference.", never_null=True
            ),
            Field(
                "differs",
                "Differs",
                "Beyond chance, allowing for the number of columns.",
                DType.BOOL,
                True,
            ),
            Field("reason", "Reason", "The part of the test that found it.", DType.TEXT),
            Field("label_distance", "Label distance", "The share with a wrong label, less chance."),
            _count(
                "below_original",
                "Below the original",
                "People with a value under all of the original's.",
            ),
            _count(
                "above_original",
                "Above the original",
                "People with a value over all of the original's.",
            ),
            _count(
                "below_candidate",
                "Low values lost",
                "The original's people with a value under all of these.",
            ),
            _count(
                "above_candidate",
                "High values lost",
                "The original's people with a value over all of these.",
            ),
            Field("lost_low", "Lost low value", "The one value of those under, if it is common."),
            Field("lost_high", "Lost high value", "The one value of those over, if it is common."),
            _count(
                "new_label",
                "Largest new label",
                "People with one label that the original lacks.",
            ),
            _count(
                "lost_label",
                "Largest lost label",
                "The original's people with one label that is gone.",
            ),
            _count("labels", "Labels", "How many there are in both tables together."),
            Field("share_of", "Share of", "What differs most clearly in its share.", DType.TEXT),
            Field(
                "share_label", "Its name", "Its label or range, unless that is rare.", DType.TEXT
            ),
            Field("share", "Its share", "In the candidate.", is_share=True),
            Field("original_share", "Original's share", "In the original.", is_share=True),
            Field("share_g", "Share's G", "The likelihood-ratio statistic of the two shares."),
        ),
    ),
    Metric(
        name="ks",
        title="KS",
        meaning="The widest gap between the two cumulative shares, on the original's bins.",
        part_of="distance",
        resampled=True,
        always=True,
        measures=(Measure("ks", Bound.TWICE_NM),),
        formula=lambda found: found["ks"] / (found.n * found.m),
        beside=(
            Field("ks_critical", "Critical KS", "The KS that chance alone rarely exceeds."),
            Field("ks_differs", "KS differs", "Whether KS is over critical.", DType.BOOL),
            Field("ks_p", "KS p", "At most how often chance alone gives so large a KS."),
        ),
    ),
    Metric(
        name="median_tree",
        title="Median Tree",
        meaning="How far the nested medians lie apart, relative to their size, from 0 to 2.",
        worst=2.0,
        kinds=ORDERED_KINDS,
        resampled=True,
        needs_steady_tree=True,
        measures=(Measure("median_tree", Bound.REAL),),
        formula=lambda found: found["median_tree"],
        beside=(Field("depth", "Tree depth", "How many levels of medians.", DType.INTEGER),),
    ),
    Metric(
        name="ks_exact",
        title="Exact KS",
        meaning="The widest gap between the two cumulative shares, with no bins.",
        part_of="distance",
        kinds=ORDERED_KINDS,
        measures=(Measure("ks_exact", Bound.TWICE_NM),),
        formula=lambda found: found["ks_exact"] / (found.n * found.m),
    ),
    Metric(
        name="tv",
        title="Total variation",
        meaning="The share of values that would have to change bin or label for a match.",
        measures=(Measure("tv", Bound.TWICE_NM),),  # Σ |p − q|
        formula=lambda found: found["tv"] / (2 * found.n * found.m),
    ),
    Metric(
        name="hellinger",
        title="Hellinger",
        meaning="Like total variation, but rare bins and labels weigh more.",
        measures=(Measure("hellinger", Bound.REAL),),  # Σ (√p − √q)²
        formula=lambda found: (found["hellinger"] / 2).clip(max=1) ** 0.5,
    ),
    Metric(
        name="outside",
        title="Outside",
        meaning="The share of values beyond the original's range, or with a label that it lacks.",
        measures=(Measure("outside", Bound.M),),
        formula=lambda found: found["outside"] / found.m,
    ),
    Metric(
        name="missing",
        title="Missing",
        meaning="The difference between the two shares of empty cells.",
        part_of="distance",
        always=True,
    ),
)

# By run, the field that names its value. Dates are days since 1970.
LOST_VALUES = {"below_candidate": "lost_low", "above_candidate": "lost_high"}
MEASURES = {measure.name: measure for metric in COLUMN_METRICS for measure in metric.measures}
COMPUTED = tuple(metric.name for metric in COLUMN_METRICS if not metric.derived)


def reported(metrics: Iterable[str]) -> list[Metric]:
    """Return those that a run with these `--metrics` has."""
    chosen = set(metrics)
    return [metric for metric in COLUMN_METRICS if metric.derived or metric.name in chosen]
