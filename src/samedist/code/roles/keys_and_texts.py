"""Adds the checks of the columns whose values are not compared: free text, and keys."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from samedist.code.identifiers import Identifier, pooled
from samedist.code.key_rules import KeyFaults, KeyRule
from samedist.code.original import Original, with_derived
from samedist.code.texts import TextSize, is_free_text
from samedist.core.errors import listed, quoted
from samedist.core.thresholds import KEY_MANY_VALUES, SURE_KEY_COLLISIONS, TEXT_DISTINCT_SHARE
from samedist.options.settings import Settings
from samedist.read.columns.keys import hints_at_key, hints_at_people, is_index_name
from samedist.read.declarations import FREE_TEXT, IDENTIFIER, PERSONAL_DATA, Declarations
from samedist.results.record import Skipped


def with_texts(original: Original, declared: Declarations, settings: Settings) -> Original:
    """Compare the sizes of the texts in each column of free text, and search it for real words."""
    identifiers = {known.name: known for known in original.identifiers}
    names = [
        skip.name
        for skip in original.skipped
        if skip.reason in (IDENTIFIER, PERSONAL_DATA)
        and skip.name in identifiers
        and declared.of(skip.name).may_be_text
        and is_free_text(identifiers[skip.name].keys.texts.values)
    ]
    # Where many rows hold a stock phrase, text is compared as labels too.
    least = max(KEY_MANY_VALUES, TEXT_DISTINCT_SHARE * original.rows)
    for column in original.columns[: original.row_columns]:
        labels = column.labels.names if column.labels else ()
        is_open = len(labels) >= least and not declared.of(column.name).is_option
        if is_open and is_free_text(pa.array(labels, pa.string())):
            position = declared.table.position(column.name)
            if known := Identifier.of(declared.table, position, settings.missing, original.units):
                identifiers[column.name] = known
                names.append(column.name)
    if not names:
        return original
    original.identifiers = pooled(
        [replace(known, is_text=name in names) for name, known in identifiers.items()]
    )
    # Names and addresses are often left out of a release, or made up, on purpose.
    names = [name for name in names if not hints_at_people(name)]
    original.skipped = [
        Skipped(skip.name, FREE_TEXT) if skip.name in names else skip for skip in original.skipped
    ]
    if names:
        original.messages.append(
            f"Took {listed(map(quoted, names), 40)} for free text. Its empty cells, lengths and "
            "numbers of words are compared, and it is searched for real words. Its meaning is not "
            "judged."
        )
    sizes = [TextSize(n, kind, settings.missing) for n in names for kind in ("length", "words")]
    return with_derived(original, declared.table, sizes, settings)


def key_rules(original: Original, declared: Declarations, settings: Settings) -> Iterator[KeyRule]:
    """Yield the rules of the declared keys, and those that the other keys keep in the original."""
    reasons = {skip.name: skip.reason for skip in original.skipped}
    identifiers = {known.name: known for known in original.identifiers if not known.is_text}
    positions = {j for j, declaration in declared.by_position.items() if declaration.is_key}
    positions |= {
        declared.table.position(name)
        for name in identifiers
        if reasons.get(name, IDENTIFIER) in (IDENTIFIER, PERSONAL_DATA) and not is_index_name(name)
    }
    for position in sorted(positions):
        name = declared.table.names[position].strip()
        is_declared = declared.of(name).is_key
        faults = KeyFaults.of(declared.table, [position], settings.missing)
        is_unique = not len(faults.repeats)
        is_strict = is_declared or (is_unique and _is_kept_unique(identifiers[name]))
        if is_unique or is_declared:
            yield KeyRule((name,), True, is_strict, is_declared)
        # The empty cells of a compared column are judged with it.
        if not len(faults.empties) and (is_strict or name in reasons):
            yield KeyRule((name,), False, is_strict, is_declared)
        if is_declared and not is_unique:
            original.messages.append(
                f"The metadata makes {quoted(name)} a key, but it repeats in the original too."
            )
    for key in declared.composite_keys:
        names = tuple(declared.table.names[j].strip() for j in key)
        if len(KeyFaults.of(declared.table, key, settings.missing).repeats):
            original.messages.append(f"The key ({listed(names)}) repeats in the original too.")
        else:
            yield KeyRule(names, of_repeats=True, is_strict=True, is_declared=True)


def _is_kept_unique(known: Identifier) -> bool:
    """Tell whether it is no luck that a key never repeats.

    That is so of numbers that would collide if they were drawn, and of random tokens named as ids.
    """
    if not (numbering := known.numbering) or known.is_personal:
        return known.is_personal and hints_at_key(known.name)
    room = np.ptp(numbering.ascending) / numbering.step + 1
    return bool(len(numbering.ascending) ** 2 / 2 >= SURE_KEY_COLLISIONS * room)
