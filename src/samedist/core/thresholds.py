"""Every threshold and share of alpha that decides a finding, a verdict or a gate."""

# The roles of columns

# A column names its rows if it has so many values, and this share of them are distinct.
KEY_MANY_VALUES = 50
KEY_DISTINCT_SHARE = 0.8
# With fewer distinct values, a column's shape does not tell whether it is a key.
KEY_SEVERAL_VALUES = 20
# With no larger share of distinct values, a column repeats, and so may name people of several rows.
REPEATING_DISTINCT_SHARE = 0.9
# Numbers that are issued to people have 9 to 19 digits.
LEAST_ISSUED_NUMBER = 1e8
BEYOND_ISSUED_NUMBERS = 1e19
# Smaller numbers that repeat are a measurement, unless their rows are alike.
LEAST_REPEATING_KEY = 1e5
# Evenly spread numbers stray this far from a line, as a share of their range. A bell strays 0.2.
MOST_UNEVENNESS = 0.1
# Few numbers may stray further: this over the root of their count, which is the KS test at 1%.
UNEVENNESS_BY_CHANCE = 1.63
# With so many more random bits than the real keys take up, a million made-up ones hit a real one
# once in 1,000 times.
UNGUESSABLE_SPARE_BITS = 30
# With no more distinct values, cells such as `5 mg` beside `placebo` are labels.
MOST_QUANTITIES_AS_LABELS = 20
# A column is constant within groups of rows if it is so in this share of them.
CONSTANT_GROUP_SHARE = 0.95
# That takes so many groups in which anything varies, or else all that there are.
LEAST_TELLING_GROUPS = 12
# A column that has one value in this share of the rows is constant within anything.
ONE_VALUE_SHARE = 0.95
# Rows are alike from so many standard errors, which chance gives once in 10,000 times.
LIKENESS_STANDARD_ERRORS = 3.7
# Strengths of likeness: the least that counts, and that of a column which hardly changes.
LEAST_LIKENESS = 0.05
NEARLY_CONSTANT_LIKENESS = 0.6

# Columns and gates

# Shares, relations and steps

# Copies and repeats

# Rules

# The audit

# What a result may show
