"""The family of `broken` and `broken_rows`."""

from dataclasses import dataclass, field

import pyarrow as pa

from samedist.code.key_rules import KeyRule
from samedist.code.original import Original
from samedist.core.cache import Cache
from samedist.count.encoded import Encoded
from samedist.count.programs import programs
from samedist.count.rules import Program
from samedist.count.workspace import Needs, Workspace
from samedist.options.settings import Settings
from samedist.score.family import Batch, Family, Outcome
from samedist.score.rules.checking import BROKEN, BROKEN_ROWS, Checker
from samedist.score.rules.declared import compiled
from samedist.score.rules.learning import learn
from samedist.score.rules.real_rows import RealRows
from samedist.score.rules.rule import Rule


@dataclass(frozen=True, eq=False)
class Rulebook:
    """All the rules of a run."""

    declared: list[Rule]
    learned: list[Rule]
    of_keys: list[KeyRule]
    is_float32: list[bool]  # by column of the original
    programs: Cache = field(default_factory=lambda: Cache(most=4))  # by a batch's width

    @property
    def rules(self) -> list[Rule]:
        return self.declared + self.learned


@dataclass(frozen=True, eq=False)
class _Learned:
    rules: list[Rule]
    rulebooks: Cache = field(default_factory=lambda: Cache(most=4))  # by the declared rules


def rulebook(original: Original, settings: Settings) -> Rulebook:
    """Return the rules of a run. Raises InputError for a `--rule` that the original cannot have."""
    return _rulebook(_learned(original, settings), original, settings)


def _learned(original: Original, settings: Settings) -> _Learned:
    return original.cache.get(_Learned, lambda: _Learned(learn(original, settings)))


def _rulebook(learned: _Learned, original: Original, settings: Settings) -> Rulebook:
    def make() -> Rulebook:
        declared = [compiled(text, original) for text in dict.fromkeys(settings.rule)]
        real = RealRows(original, settings)
        return Rulebook(real.counted(declared), learned.rules, original.key_rules, real.is_float32)

    return learned.rulebooks.get(settings.rule, make)


class Broken(Family[_Learned]):
    metrics = (BROKEN, BROKEN_ROWS)
    needs = Needs.IDENTIFIERS
    flag_schema = pa.schema({"row": pa.int64(), "rule": pa.string()})

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Learned:
        return _learned(workspace.original, workspace.settings)

    def score(self, fitted: _Learned, batch: Batch) -> Outcome:
        book = _rulebook(fitted, batch.workspace.original, batch.workspace.settings)
        checker = Checker(batch, book.is_float32, len(book.learned))
        for rules, program in book.programs.get(batch.width, lambda: _programs(book.rules, batch)):
            checker.add(rules, program)
        checker.add_keys()
        return checker.outcome()


def _programs(rules: list[Rule], batch: Batch) -> list[tuple[list[Rule], Program]]:
    """Divide the rules among programs. Those that read deviants have their own."""
    found = []
    for reads_deviants in (False, True):
        some = [rule for rule in rules if rule.claim.reads_deviants == reads_deviants]
        held = range(batch.width) if batch.staged and not reads_deviants else ()
        for places, program in programs([rule.check for rule in some], batch.width, held):
            found.append(([some[k] for k in places], program))
    return found
