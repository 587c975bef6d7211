"""An order of the original's columns that is the same however its file has them."""

from samedist.code.original import Original


def by_content(original: Original) -> list[int]:
    """Order the columns of a row by what they hold. Names only break ties."""

    def content(j: int) -> tuple[object, ...]:
        grid = original.prepared[j][0]
        extremes = [float(f"{value:.6g}") for value in grid.extremes]
        return extremes, grid.cumulative.tolist(), original.columns[j].name

    # An entity's size is no part of a row.
    return sorted(range(len(original.columns) - bool(original.entity)), key=content)
