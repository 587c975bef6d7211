"""The pairs of words that stand for true and false."""

_PAIRS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"))
TRUTHS = {word: value for pair in _PAIRS for value, word in enumerate(pair)}


def are_one_pair(words: set[str]) -> bool:
    """Tell whether the words are one pair: `F` is false beside `T`, but not beside `M`."""
    folded = {word.lower() for word in words}
    return any(folded <= set(pair) for pair in _PAIRS)
