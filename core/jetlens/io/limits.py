"""What the readers refuse. Each limit lies far above real use."""

PARTICLES_PER_JET = 10_000
PARTICLES_PER_EVENT = 200_000
VALUES_PER_ENTRY = 4_000_000  # of one padded array
EXTRA_COLUMNS = 1_000
TABLE_COLUMNS = 10_000
UNSORTED_ROWS = 20_000_000  # of a table with one row per particle, where the jets' rows are mixed
TEXT_LINE_BYTES = 1 << 20
TEXT_EVENT_BYTES = 1 << 28
ENTRIES = 2_000_000_000  # in one file
USUAL_PT = (2.0, 14_000.0)  # GeV: a typical jet outside this range is in other units, and is warned of
