"""One column's thresholds and power, by sample size."""

from collections.abc import Callable

from samedist.explain.enough_rows import ENOUGH_POWER, power_of
from samedist.explain.entries import HOLDOUT
from samedist.results.record import Record, StudyRow
from samedist.score import catalogue
from samedist.write.figures.style import COLOURS, LONGEST_TICK, Figure, Json, as_text, axis, layout
from samedist.write.names import shortened

MOST_CURVES = 7
_DASHES = ("solid", "dash", "dot", "dashdot")


def drawn(record: Record) -> list[str | None]:
    """List the best few candidates, and None for the holdout."""
    return [*record.ranking[:MOST_CURVES], *([None] if record.holdout else [])]


def power_figures(record: Record, study: list[StudyRow]) -> dict[str, Figure]:
    """Draw the figures of one column, from its rows of the study."""
    sizes = sorted({row.size for row in study})
    by_metric = {
        metric: sorted((row for row in study if row.metric == metric), key=lambda row: row.size)
        for metric in dict.fromkeys(row.metric for row in study)
    }
    across = axis(record.unit, type="log", tickvals=sizes, ticktext=[f"{size:,}" for size in sizes])
    below = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"}
    figures = {
        "threshold": Figure(
            "What chance alone gives",
            f"Real rows are further than this from the original {record.settings.alpha * 100:g}% "
            "of the time. It is called the threshold.",
            [
                _curve(rows, catalogue.metrics()[metric].title, k, lambda row: row.threshold)
                for k, (metric, rows) in enumerate(by_metric.items())
            ],
            layout(xaxis=across, yaxis=axis(rangemode="tozero"), showlegend=True, legend=below),
        )
    }
    tables = drawn(record)
    names = shortened([HOLDOUT if name is None else name for name in tables], LONGEST_TICK)
    goal = {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": ENOUGH_POWER,
        "y1": ENOUGH_POWER,
    }
    for metric, rows in by_metric.items() if tables else ():
        figures[metric] = Figure(
            f"Power of {catalogue.metrics()[metric].title}",
            f"How often that many of a table's {record.unit} exceed the threshold. The line is at "
            f"{ENOUGH_POWER:.0%}.",
            [
                _curve(rows, name, k, power_of(table))
                for k, (table, name) in enumerate(zip(tables, names, strict=True))
            ],
            layout(
                300 + 10 * len(tables),
                xaxis=across,
                yaxis=axis(range=[-0.03, 1.04], tickformat=".0%", hoverformat=".1%"),
                shapes=[goal | {"line": {"color": "#9aa4ae", "width": 1}}],
                showlegend=True,
                legend=below,
            ),
        )
    return figures


def _curve(
    rows: list[StudyRow], name: str, style: int, value: Callable[[StudyRow], float | None]
) -> Json:
    return {
        "type": "scatter",
        "name": as_text(name),
        "x": [row.size for row in rows],
        "y": list(map(value, rows)),
        "mode": "lines+markers",
        "line": {"color": COLOURS[style % len(COLOURS)], "dash": _DASHES[style % len(_DASHES)]},
    }
