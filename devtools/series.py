"""Tables whose rows have an order, and tables with free text."""

import numpy as np
import pandas as pd
from scipy import signal

START = pd.Timestamp("2022-01-01")


def autoregressive(random, rows, memory):
    """A stationary series of unit variance, in which neighbours correlate by `memory`."""
    shocks = random.normal(size=rows)
    shocks[1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], shocks)


def series(random, rows=2000, memory=0.9):
    """One hourly series: two related numbers, a daily cycle, a lasting state, and plain noise."""
    hours = np.arange(rows)
    level = autoregressive(random, rows, memory)
    load = level + autoregressive(random, rows, memory) + np.sin(hours * np.pi / 12)
    state = np.digitize(autoregressive(random, rows, memory), [0, 1.5])
    return pd.DataFrame(
        {
            "at": START + pd.to_timedelta(hours, "h"),
            "level": (20 + 3 * level).round(1),
            "load": np.exp(load / 2).round(3),
            "state": np.array(["idle", "busy", "down"])[state],
            "noise": random.normal(size=rows),
        }
    )


def readings(random, meters=200, each=15):
    """Hourly readings of meters that only rise."""
    hours = random.integers(0, 9000, (meters, 1)) + np.arange(each)
    rises = random.exponential(size=(meters, each))
    return pd.DataFrame(
        {
            "meter_id": np.repeat(random.choice(10**6, meters, replace=False), each),
            "at": START + pd.to_timedelta(hours.ravel(), "h"),
            "level": (random.normal(0, 9, (meters, 1)) + rises.cumsum(axis=1)).ravel().round(2),
        }
    )


def _word(number):
    return "".join(
        "bcdfgklmnprst"[int(digit)] + "aeiou"[k % 5] for k, digit in enumerate(str(number))
    )


def prose(random, count):
    """Texts of 8 to 30 words, of which a few are very common."""
    lengths = random.integers(8, 31, count)
    return [" ".join(map(_word, random.zipf(1.3, length) % 5000)) for length in lengths]


def forms(random, count):
    """Texts that fill the slots of one template, so that most of their runs are in many others."""
    slots = random.integers(0, 30, (count, 5))
    template = "Caller {} reported {} near {} and asked that {} be sent before {} today"
    return [template.format(*map(_word, row)) for row in slots]


def stock_phrases(random, count):
    """Texts that each end in a sentence from a long list, of which most are rare."""
    endings = prose(np.random.default_rng(0), 3000)
    chosen = random.zipf(1.2, count) % len(endings)
    return [f"{text} {endings[k]}" for text, k in zip(prose(random, count), chosen, strict=True)]


def remarks(random, rows=800, texts=prose):
    return pd.DataFrame(
        {
            "a": random.normal(size=rows),
            "b": random.normal(size=rows),
            "remark": texts(random, rows),
        }
    )
