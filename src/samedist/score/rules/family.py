"""The family of `broken` and `broken_rows`."""

from dataclasses import dataclass, field

from samedist.code.original import Original
from samedist.core.derived import Derived
from samedist.core.errors import counted, quoted
from samedist.count.encoded import Encoded
from samedist.count.rules import Program
from samedist.count.workspace import Workspace
from samedist.options.settings import Settings
from samedist.results.record import RuleInfo
from samedist.score.family import Batch, Family, Outcome, Survey
from samedist.score.rules.declared import compiled
from samedist.score.rules.judge import BROKEN, BROKEN_ROWS, LISTED, Judge
from samedist.score.rules.learning import learn
from samedist.score.rules.programs import programs
from samedist.score.rules.real_rows import RealRows
from samedist.score.rules.rule import Rule


@dataclass(frozen=True, eq=False)
class _Rulebook:
    """All the rules of a run, the declared ones first."""

    rules: list[Rule]
    survey: Survey
    programs: Derived = field(default_factory=lambda: Derived(most=4))  # by a batch's width


@dataclass(frozen=True, eq=False)
class _Learned:
    rules: list[Rule]
    is_float32: list[bool]  # by column of the original
    rulebooks: Derived = field(default_factory=lambda: Derived(most=4))  # by the declared rules


def _learned(original: Original, settings: Settings) -> _Learned:
    def make() -> _Learned:
        grids = (original.prepared[j][0] for j in range(len(original.columns)))
        return _Learned(learn(original, settings), [grid.is_float32 for grid in grids])

    return original.derived.get(_Learned, make)


def steps(original: Original, settings: Settings) -> dict[str, tuple[int, int]]:
    """Return the compared column and the step of each rule of form, by the rule's text."""
    rules = _learned(original, settings).rules
    return {rule.text: (rule.check.columns[0], rule.step) for rule in rules if rule.step}


def _rulebook(learned: _Learned, original: Original, settings: Settings) -> _Rulebook:
    def described(rule: Rule) -> RuleInfo:
        names = tuple(original.columns[j].name for j in rule.check.columns)
        chance = rule.chance_rows / original.rows
        return RuleInfo(rule.text, rule.kind, names, rule.original_rows, chance)

    def make() -> _Rulebook:
        with_notes = [compiled(text, original) for text in dict.fromkeys(settings.rule)]
        declared = RealRows(original, settings).counted([rule for rule, _ in with_notes])
        messages = [note for _, notes in with_notes for note in notes]
        for rule in (rule for rule in declared if rule.original_rows):
            rows = counted(rule.original_rows, "row")
            messages.append(f"The original breaks --rule {quoted(rule.text, 200)} too, in {rows}.")
        rules = declared + learned.rules
        return _Rulebook(rules, Survey(list(map(described, rules)), messages))

    return learned.rulebooks.get(settings.rule, make)


class Broken(Family[_Learned]):
    metrics = (BROKEN, BROKEN_ROWS)
    flag_schema = LISTED

    def survey(self, original: Original, settings: Settings) -> Survey:
        return _rulebook(_learned(original, settings), original, settings).survey

    def fit(self, workspace: Workspace, original: Encoded | None) -> _Learned:
        return _learned(workspace.original, workspace.settings)

    def score(self, fitted: _Learned, batch: Batch) -> Outcome:
        book = _rulebook(fitted, batch.workspace.original, batch.workspace.settings)
        judge = Judge(batch, fitted.is_float32, len(fitted.rules))
        for rules, program in book.programs.get(batch.width, lambda: _programs(book.rules, batch)):
            judge.add(rules, program)
        return judge.outcome()


def _programs(rules: list[Rule], batch: Batch) -> list[tuple[list[Rule], Program]]:
    of_entities = [rule for rule in rules if rule.kind == "entity"]
    of_rows = [rule for rule in rules if rule.kind != "entity"]
    return [
        ([some[k] for k in places], program)
        for some, held in ((of_rows, range(batch.width) if batch.staged else ()), (of_entities, ()))
        for places, program in programs([rule.check for rule in some], batch.width, held)
    ]
