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
# So few unreadable spellings are more likely words for a missing value than garbled cells.
MOST_WORDS_FOR_MISSING = 5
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

# A test beside the distance's, such as that of a run or a share, takes alpha over this.
SECONDARY_ALPHA_DIVISOR = 10
# A wild value matters more than a misplaced one. So a run, or a share that doubles or halves,
# counts beyond the tolerance over this.
RARE_TOLERANCE_DIVISOR = 10
# However many parts `--within` makes, the whole table's test keeps this share of alpha.
LEAST_WHOLE_SHARE = 0.2
# A distance is at most 1, so with its leeway the pool's tolerance stays under that.
LARGEST_POOL_TOLERANCE = 0.99
# A test passes what it cannot see, so a candidate needs this share of the original's rows...
FLOOR_SHARE = 0.5
# ...or so many, if that is fewer: for single columns, and for a run that looks beyond those.
FEWEST_TESTED_ROWS = 50
ROWS_FOR_WHOLE_TABLES = 2000
# A gap's standard error is at most a half, over the root of the effective size. This far over a
# bar, in that unit, it fails 4 times in 5: 0.84 is the normal quantile of 0.8.
RELIABLE_MARGIN = 0.84 * 0.5
# A shuffled candidate fails 19 times in 20 or more, once its relation is beyond the tolerance and
# the critical distance by this, over the root of the effective size.
SHUFFLE_MARGIN = 3.4
# Losing a weaker relation is not worth setting the tolerance aside.
WEAK_RELATION = 0.05
# A relation counts as lost from this share of the distance that shuffling would give.
LOST_RELATION_SHARE = 0.25
# With about 30 values on a side, a 95% interval covered as little as 86% of the time.
FEWEST_INTERVAL_VALUES = 50
# A tolerance is meant for fidelity, so by default no more of it than this extends to a risk.
LARGEST_DEFAULT_RISK = 0.02
# A comparison with an earlier release sees little if either has under this share of the other.
BASELINE_FLOOR_SHARE = 0.2
# A share of copies, or of rows that break a rule, is 0 until it is beyond chance. So an earlier
# release may have had about so many such rows unseen.
UNSEEN_FAULTY_ROWS = 15
# A pair's allowance for chance, in units of noise, is largest with 8 × 8 equal cells: half of
# their 64 standard deviations, each 7 / 64.
LARGEST_PAIR_ALLOWANCE = 3.5
# The part of a pair's distance that has no allowance shows about a quarter of a lost relation. So
# the allowance hides up to about this many times what is seen.
MOST_HIDDEN_RELATION = 3
# Sizes that differ by more than this share are not compared as they are.
UNEQUAL_SIZES = 0.25

# Shares, relations and steps

# Each end of a numeric column is cut at these shares of the original, while they hold so many rows.
TAIL_SHARES = (0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5)
FEWEST_IN_A_TAIL = 8
# A share with a smaller G decides nothing.
LEAST_SHARE_G = 12
# With 2·ln(tests) added, this G gives a share a corrected p of about 0.0001.
CLEAR_SHARE_G = 24
# With a larger share of zeros, a column's median tree jumps, and so is not judged.
STEADY_TREE_ZERO_SHARE = 0.9

# A pair's combinations are tested if a cell's surprise is over the first of these, or its distance
# so many times its noise. Under both, no test could find one.
PAIR_LEAST_SURPRISE = 16
PAIR_LEAST_DEVIATIONS = 4
# A combination with a smaller G decides nothing, as so many are tried.
COMBINATION_LEAST_G = 20
# From this G, a combination makes its columns differ, whatever their number.
COMBINATION_CLEAR_G = 45

# Copies and repeats

# A floor leaves out how the columns go together, so chance is given this many tries at it.
COPY_FLOOR_TRIES = 3
# With a higher floor, the columns of a comparison do not tell rows apart.
HIGHEST_TELLING_FLOOR = 0.01
# Fewer matches than this cannot reach the critical G, even where neither table has twins.
FEWEST_MATCHES = 8
# Where chance gives more than this share of some matches, dropping them would show who is real.
DROPPABLE_CHANCE_SHARE = 0.1
# A kind of copy is told apart where it adds this much to the share of a narrower one.
LEAST_ADDED_COPIES = 0.02
# Where this share of the rows are copies with one cell changed, the rest are taken for copies too.
WIDESPREAD_COPIES = 0.5
# A holdout excuses no candidate that has this share of real rows: it may copy both tables.
INEXCUSABLE_REAL_SHARE = 0.5
# Nor one with so many times the floor, of a table without twins.
INEXCUSABLE_TIMES_FLOOR = 10
# With no holdout, so large a share of real rows is never put down to chance.
DOUBTED_REAL_SHARE = 0.8
# Nor is this one, where chance would explain a verbatim copy too.
DOUBTED_REAL_SHARE_IF_BLIND = 0.1
# A join or a weight may have repeated people if this share of the distinct rows are not rare,
REPEATED_PEOPLE_SHARE = 0.1
# and that is so many times the floor: unlike a few flags, the columns then tell people apart.
REPEATED_PEOPLE_TIMES_FLOOR = 10
# A table with no twins, where this many were to be expected, has had them removed.
FEWEST_MISSED_TWINS = 5
# That expectation misses the commonest rows, by up to this factor.
REMOVED_TWINS_FACTOR = 10
# A candidate is a part of the original if fresh rows would fit within it less often than this.
VERBATIM_P = 0.001
# Near copies are counted over the margins that these shares of the rows pass by chance.
NEAR_CHANCE_SHARES = (0.2, 0.05, 0.01, 0.0)
# Where near copies are within chance, only a margin so many times the highest of those is one.
UNMISTAKABLE_MARGIN_FACTOR = 1.5
# One row is a near copy if its margin is so many times the widest of the real table's own,
SURE_MARGIN_FACTOR = 3
# and if unrelated columns would give a table such a margin once in so many times.
SURE_MARGIN_ODDS = 1000
# One row is an exact copy if chance would give a table one this seldom. That is believed only if
SURE_MATCH_P = 1e-6
# the real rows have no twins, and agree in some column at most this often.
FINE_COLUMN_AGREEMENT = 1 / 40
# Columns lay a table out, and so are no evidence of copying, if it has this share of their grid.
DESIGN_GRID_SHARE = 0.8
# A calendar has this share of even steps. A holdout may have taken many of its days.
DESIGN_EVEN_STEPS_SHARE = 0.4
# A column follows the layout, as a weekday does, if the row before foretells this share of it.
DESIGN_FORESEEABLE_SHARE = 0.9
# A candidate repeats rows if it lacks this share of the distinct rows that fresh ones would have,
REPEATS_LACKING_SHARE = 0.1
# and the lack is this many standard deviations.
REPEATS_DEVIATIONS = 4

# Rules

# A rule is broken if its p, times the number of rules or of columns, is at most this.
RULE_ALPHA = 0.02
# At this alpha and no tolerance, the columns of every broken rule differ.
RULE_VERDICT_ALPHA = 0.05
# A rule must say something: shuffled columns would break it in this share of rows, and this many,
RULE_LEAST_SHARE = 0.02
RULE_LEAST_ROWS = 20
# and so many times as often as the original does.
RULE_LEAST_RATIO = 4
# An order needs more, as two columns whose tails merely overlap reach that.
ORDER_LEAST_RATIO = 20
# The original may break a rule in this share of the rows to which it applies.
RULE_EXCEPTIONS = 0.01
# A smooth tail crosses zero now and then, which is no dirt. So a sign is allowed fewer.
SIGN_EXCEPTIONS = RULE_EXCEPTIONS / 2
# An unusual step needs so many distinct values that chance gives it once in so many columns.
STEP_LEAST_ODDS = 100
# A finer step than this is left by converting units, unless the middle half of the values
FINE_STEP = 0.01
# spans no more than so many of them.
MOST_FINE_STEPS = 1000
# A pair of values is ruled out if it has at most one in so many of the rows of independence.
RULED_OUT_RARITY = 50
# With over one in so many it is usual, and so are the ranges beside it. A stray row is too few.
USUAL_PAIR_RARITY = 10
# Fresh real rows may break a combination at most this often.
COMBINATION_MOST_CHANCE = 0.05

# Time, keys and text

# A block of time has so many times the rows that are worth one value, in the slowest column.
BLOCK_DESIGN_EFFECTS = 10
# With fewer blocks, hardly any difference would show. More would only shorten them.
FEWEST_BLOCKS = 20
MOST_BLOCKS = 200
# Where this share of the longest block is worth one value, the blocks are alike too.
SLOW_BLOCK_SHARE = 0.5
# A table looks like one series if numbers correlate so much more with the next date's than with
# those a block later. Numbers with few values, such as a month, may only repeat the date.
SERIAL_CORRELATION = 0.4
SERIAL_LEAST_VALUES = 61
# A key that the original may have kept by luck is broken by faults that are this unlikely.
KEY_RULE_P = 0.001
# Drawn numbers that should collide so often are all distinct once in a million times.
SURE_KEY_COLLISIONS = 14
# A column is free text if this share of its values have so many words.
TEXT_LEAST_SHARE = 0.25
TEXT_LEAST_WORDS = 4
# With fewer distinct values for each row, even long ones are only labels.
TEXT_DISTINCT_SHARE = 0.1
# A real text is known by its runs of so many words.
RUN_WORDS = 5
# One text that has so many of them is a copy, if real people share at most a quarter as many.
SURE_TEXT_RUNS = 8
SURE_TEXT_FACTOR = 4
# A text that more people have is a stock phrase, and none of its runs is rare.
STOCK_TEXT_PEOPLE = 4

# The audit

# The four risks share alpha equally, and each shares its part among its attempts.
RISK_ALPHA_DIVISOR = 4
# An attempt with a larger standard error could not tell a risk of a half from none.
BLIND_ATTACK_ERROR = 0.25
# An attacker who picks people out accuses this share of those whom the generator never saw.
ATTACK_FALSE_ALARMS = 0.01
# A column in which fewer targets have a value of their own could not show a risk.
FEWEST_UNIQUE_VALUES = 10
# A detector needs so many people of each table, in each half of the rows.
FEWEST_IN_A_FOLD = 15
# A column gives a table away if shuffling it costs this share of what the most telling one does.
DETECTED_COLUMN_SHARE = 0.25
# A class is scored if so many of the holdout's rows are in it, and as many are not.
FEWEST_IN_A_CLASS = 5
# A label or an empty cell gets a term in a linear model, and so is named, only if it is so common.
TERM_LEAST_SHARE = 0.02
TERM_LEAST_PEOPLE = 20

# Databases

# Fewer parents may be a list of regions, say. So their children's floor is in rows, and their
# children's children do not count by them.
FEWEST_ANCESTORS = 50

# What a result may show

# Of more labels than this, each may be a person's. Only those with this share of rows are named.
MANY_LABELS = 50
NAMED_LABEL_SHARE = 0.02
# Rows that break a rule within chance are told if they are so many times what it usually gives.
ODD_BREACH_RATIO = 2
# Where a rule may hold by accident, their p, times the number of rules, must also be under this.
ODD_BREACH_P = 0.5
