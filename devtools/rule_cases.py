"""A table with a rule of every kind, and ways to break each."""

import numpy as np

START = np.datetime64("2020-01-01")


def lawful(random, rows):
    """A dict of columns."""
    admission = START + random.integers(0, 1000, rows).astype("m8[D]")
    fare, tip = random.lognormal(2.3, 0.6, rows).round(2), random.exponential(2, rows).round(2)
    tolls = np.where(random.random(rows) < 0.06, 5.76, 0)
    quantity, price = random.integers(1, 10, rows), random.lognormal(3, 1, rows).round(2)
    is_male, is_married = random.random((2, rows)) < [[0.65], [0.45]]
    grade, city = random.binomial(11, 0.5, rows), random.integers(0, 200, rows)
    placed = random.random(rows) < 0.7
    return {
        "admission": admission,
        "discharge": admission + random.integers(1, 8, rows).astype("m8[D]"),
        "fare": fare,
        "tip": tip,
        "tolls": tolls,
        "total": (fare + tip + tolls).round(2),
        "quantity": quantity,
        "price": price,
        "amount": (quantity * price).round(2),
        "sex": np.where(is_male, "Male", "Female"),
        "relationship": np.where(is_married, np.where(is_male, "Husband", "Wife"), "Unmarried"),
        "education": np.array([f"school {k * 5 % 12:02}" for k in range(12)])[grade],
        "education_num": grade + 1,
        "city": np.array([f"city {k}" for k in range(200)])[city],
        "country": np.array([f"land {k % 30}" for k in range(200)])[city],
        "placed": placed,
        "salary": np.where(placed, random.lognormal(10, 0.3, rows).round(), np.nan),
        "visits": random.integers(0, 5000, rows).astype(float),
        "deposit": 10.0 * random.integers(1, 900, rows),
        "balance": random.exponential(100, rows).round(2),
    }


def _swap_dates(table, rows, random):
    first, second = table["admission"][rows], table["discharge"][rows]
    table["admission"][rows], table["discharge"][rows] = second, first


def _add(column, *amounts):
    def plant(table, rows, random):
        table[column][rows] += random.choice(amounts, len(rows))

    return plant


def _another(column):
    """Give each row the value of some row that has another."""

    def plant(table, rows, random):
        values = table[column].copy()
        while len(rows := rows[table[column][rows] == values[rows]]):
            table[column][rows] = random.choice(values, len(rows))

    return plant


def _female_husbands(table, rows, random):
    table["sex"][rows], table["relationship"][rows] = "Female", "Husband"


def _misplaced(table, rows, random):
    table["placed"][rows] ^= True


def _negative(table, rows, random):
    table["balance"][rows] = -0.01 - table["balance"][rows] / 100


def _time_of_day(table, rows, random):
    table["discharge"] = table["discharge"].astype("M8[s]")
    table["discharge"][rows] += random.integers(1, 86_400, len(rows)).astype("m8[s]")


# By name: the share of the rows, how to break them, and the rule that they then break.
FAULTS = {
    "swapped dates": (0.1, _swap_dates, "discharge is never before admission"),
    "wrong totals": (0.1, _add("total", 0.01, 0.02, 0.25), "total = fare + tip + tolls"),
    "wrong amounts": (0.1, _add("amount", 0.01, 0.02, 0.25), "amount = price × quantity"),
    "female husbands": (0.03, _female_husbands, "relationship is Husband, sex is never Female"),
    "wrong grades": (0.05, _another("education_num"), "each education has one education_num"),
    "wrong countries": (0.2, _another("country"), "each city has one country"),
    "wrong salaries": (0.05, _misplaced, "placed is false, salary is never filled in"),
    "decimals": (1.0, _add("visits", 0.1, 0.37), "visits is a whole number"),
    "any amount": (
        0.9,
        _add("deposit", *range(-4, 0), *range(1, 5)),
        "deposit is a multiple of 10",
    ),
    "negative": (0.03, _negative, "balance is never negative"),
    "times of day": (1.0, _time_of_day, "discharge is a whole day"),
}


def broken(random, rows, fault):
    """A fresh table with one fault, and the rows that have it."""
    table, (share, plant, _) = lawful(random, rows), FAULTS[fault]
    chosen = np.sort(random.permutation(rows)[: round(share * rows)])
    plant(table, chosen, random)
    return table, chosen


def one_hot(name, codes, count):
    """A column of 0 and 1 for each of so many codes."""
    return {f"{name}{k:02}": (codes == k).astype(int) for k in range(count)}


def shares(random, rows, count, total=100.0):
    """Columns that add up to a total, of which the later ones are smaller."""
    parts = total * random.dirichlet(4 / np.arange(1, count + 1), rows)
    return {f"share{k:02}": parts[:, k] for k in range(count)}


def letters(random, rows, late=0):
    """Each is sent on its due day, or up to three days before; but the first are a day late."""
    due = START + random.integers(0, 700, rows).astype("m8[D]")
    days = np.where(np.arange(rows) < late, 1, -random.integers(0, 4, rows))
    seconds = 86_400 * days + random.integers(0, 86_400, rows)
    return {"due": due, "sent": due + seconds.astype("m8[s]")}


def budgeted(random, rows, labels=30):
    """A one-hot group whose later labels are rare, rounded shares, a due day and two steps."""
    return {
        **one_hot("is", random.geometric(0.2, rows).clip(max=labels) - 1, labels),
        **{name: values.round(1) for name, values in shares(random, rows, 5).items()},
        **letters(random, rows),
        "grant": 25 * random.integers(0, 2000, rows),
        "hours": random.integers(0, 160, rows) / 4,
    }
