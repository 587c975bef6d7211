"""The largest input that samedist takes. docs/reference/tables.md states these."""

MAX_COLUMNS = 50_000
MAX_CELL_BYTES = 100_000
MAX_LINE_BYTES = 1 << 20
# JSON lines may leave keys out. Past this many cells, one in so many must be given.
MAX_SPARSE_CELLS = 10_000_000
MAX_CELLS_PER_VALUE = 100
# Reading a workbook may take this much memory, and so many times the size of its file.
WORKBOOK_BYTES = 512 << 20
WORKBOOK_GROWTH = 1000
MAX_LABELS = 1_000_000
# Counts are 32-bit, also over two pooled tables, and their products fit in 63 bits.
MAX_ROWS = 1_000_000_000
MAX_DEPTH = 12
MAX_SAMPLE_SIZE = 10_000_000
MAX_REPLICATES = 100_000_000
# With fewer people in a real table, an attack could not tell a risk from none.
FEWEST_ATTACKED = 100
