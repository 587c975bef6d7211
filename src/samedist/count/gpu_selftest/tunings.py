"""The launch shapes under which the GPU runs the self-test."""

from samedist.count.cuda.launch import Tuning

# Tiles so small that a few hundred rows reach every many-tile path.
SMALL_TILES = Tuning(
    threads=64,
    sort_threads=32,
    histogram_tile_values=300,
    transpose_tile_values=128,
    selection_rows=100,
    selection_splitters=48,
    searched_rows=100,
    stretch=8,
)
# The blocks of a real run, which selects medians only in columns far longer than these.
FULL_TILES = Tuning(selection_rows=SMALL_TILES.selection_rows)
TUNINGS = (SMALL_TILES, FULL_TILES)
