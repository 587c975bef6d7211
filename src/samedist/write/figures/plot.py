"""One of the report's figures, as a Plotly figure."""

from typing import Any

from plotly import graph_objects

from samedist.core.errors import InputError, listed, quoted
from samedist.core.names import Names
from samedist.explain.entries import Entry
from samedist.results.record import Record
from samedist.write.figures.gallery import Gallery
from samedist.write.figures.style import Figure, as_text

TITLE_HEIGHT = 70


def plot(record: Record, entry: Entry, columns: list[str], view: str) -> Any:
    known, gallery = Names(record.column_names), Gallery(record)
    places = [known.require(name, "plot()", "The result") for name in columns]
    if len(places) > 2:
        raise InputError("plot() takes at most two columns.")
    if len(record.columns) == 1 and not places:
        places = [0]
    names = [record.columns[j].name for j in places]
    about, figure = entry.label, _figure(gallery, entry, places, names, view)
    if isinstance(figure, str):
        raise InputError(figure)
    if len(names) == 1:
        about = f"{names[0]} in {about}"
    layout = figure.layout | {
        "title": {"text": as_text(about), "subtitle": {"text": as_text(figure.title)}},
        "height": figure.layout["height"] + 2 * TITLE_HEIGHT,
        "margin": figure.layout["margin"] | {"t": figure.layout["margin"]["t"] + TITLE_HEIGHT},
        "meta": {"caption": figure.caption},
        "template": "none",
    }
    return graph_objects.Figure(figure.data, layout)


def _figure(
    gallery: Gallery, entry: Entry, places: list[int], names: list[str], view: str
) -> Figure | str:
    if len(places) != 1:
        return gallery.pair(entry, *names) if places else gallery.matrix(entry)
    if isinstance(figures := gallery.column(entry, places[0]), str):
        return figures
    absent = f"{quoted(names[0])} has no view {quoted(view)}, only {listed(map(quoted, figures))}."
    return figures.get(view, absent)
