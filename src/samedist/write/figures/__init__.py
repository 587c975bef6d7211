"""Each figure, defined once as Plotly's JSON. The report and `Result.plot` both draw these."""
