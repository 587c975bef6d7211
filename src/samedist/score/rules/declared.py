"""Compiles a `--rule` against the original's columns."""

import ast
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from samedist.code.original import Original
from samedist.core.errors import InputError, quoted, suggestion
from samedist.core.names import Names
from samedist.count.expressions import MOST_DEPTH, Check, Expression, Op, any_of, cell
from samedist.read.columns.cells import ColumnError, Dialect
from samedist.read.columns.dates import read_instants
from samedist.read.columns.label_keys import fraction_of
from samedist.read.columns.labels import Cells, Labels
from samedist.read.columns.units import SECONDS_IN
from samedist.score.rules.quantity import Quantity
from samedist.score.rules.rule import Claim, Rule
from samedist.score.rules.syntax import DAYS_IN, Atom, parse, refused

_TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Declared(Claim):
    text: str  # as it was given
    unknown_labels: tuple[tuple[str, str], ...]  # each after its column, which lacks it
    kind = "declared"


class _Condition(NamedTuple):
    """Where a condition is true, and where false. An empty cell can leave it neither."""

    true: Expression
    false: Expression

    def negated(self) -> "_Condition":
        return _Condition(self.false, self.true)

    def both(self, other: "_Condition") -> "_Condition":
        return _Condition(self.true & other.true, self.false | other.false)

    def either(self, other: "_Condition") -> "_Condition":
        return _Condition(self.true | other.true, self.false & other.false)


class _Value(NamedTuple):
    kind: Literal["number", "date", "label", "text"]
    quantity: Quantity
    told: str  # a column's name, or a constant as it was written
    is_constant: bool = False
    days: float | None = None  # in one unit of a number that is a length of time
    labels: Labels | None = None
    place: int = 0  # of a column of labels


def compiled(text: str, original: Original) -> Rule:
    """Compile the text of a rule. Raises InputError."""
    tree, atoms = parse(text)
    compiler = _Compiler(atoms, original)
    try:
        breaks = compiler.condition(tree).false
        if not compiler.columns:
            raise InputError("it names no column.")
        if not compiler.asks_for_missing:
            breaks &= any_of([~cell(j).apply(Op.MISSING) for j in compiler.columns])
        if breaks.depth > MOST_DEPTH:
            raise RecursionError
    except InputError as error:
        raise refused(text, str(error)) from None
    except RecursionError:
        raise refused(text, "it is too long or too deeply nested. Split it in several.") from None
    claim = Declared(text, tuple(compiler.unknown_labels))
    return Rule(claim, Check(breaks, tuple(compiler.columns)))


class _Compiler:
    def __init__(self, atoms: dict[str, Atom], original: Original) -> None:
        self._atoms = atoms
        self._original = original
        self._names = Names([column.name for column in original.columns])
        self.columns: dict[int, None] = {}  # in the order of their first use
        self.asks_for_missing = False
        self.unknown_labels: dict[tuple[str, str], None] = {}

    def condition(self, node: ast.expr) -> _Condition:
        match node:
            case ast.BoolOp(op, operands):
                join = _Condition.both if isinstance(op, ast.And) else _Condition.either
                return reduce(join, map(self.condition, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return self.condition(operand).negated()
            case ast.Compare(left, ops, rest):
                links = zip(ops, pairwise([left, *rest]), strict=True)
                return reduce(_Condition.both, (self._compared(op, *pair) for op, pair in links))
        flag = self._as_number(self._value(node))
        if not isinstance(node, ast.Name) or flag.kind != "number" or not self._is_flag(flag):
            raise InputError(f"{flag.told} is no condition. Compare it with something.")
        return self._equal(flag, _Value("number", Quantity.of(1), "1", True))

    def _is_flag(self, value: _Value) -> bool:
        grid = self._original.grid(value.place)
        return not value.is_constant and {*grid.extremes} <= {0, 1}

    def _compared(self, op: ast.cmpop, left: ast.expr, right: ast.expr) -> _Condition:
        if isinstance(op, ast.IsNot | ast.NotIn | ast.NotEq):
            opposite = {ast.IsNot: ast.Is, ast.NotIn: ast.In, ast.NotEq: ast.Eq}[type(op)]
            return self._compared(opposite(), left, right).negated()
        if isinstance(op, ast.Is):
            if not isinstance(right, ast.Constant):
                raise InputError("`is` goes with missing. For any other value, write ==.")
            self.asks_for_missing = True
            missing = self._value(left).quantity.value.apply(Op.MISSING)
            return _Condition(missing, ~missing)
        if isinstance(op, ast.In):
            value = self._value(left)
            members = right.elts if isinstance(right, ast.Tuple | ast.List) else [right]
            if not members:
                raise InputError("`in` needs a list of values.")
            return reduce(_Condition.either, (self._equal(value, self._value(m)) for m in members))
        if isinstance(op, ast.Eq):
            if _is_condition(left) or _is_condition(right):
                one = self.condition(left)
                other = self.condition(right)
                return one.both(other).either(one.negated().both(other.negated()))
            return self._equal(self._value(left), self._value(right))
        a, b = self._alike(self._value(left), self._value(right))
        low, high = (a, b) if isinstance(op, ast.Lt | ast.GtE) else (b, a)
        is_under = high.exceeds(low)
        strict = _Condition(is_under, ~is_under & _present(a, b))
        return strict if isinstance(op, ast.Lt | ast.Gt) else strict.negated()

    def _equal(self, one: _Value, other: _Value) -> _Condition:
        """Test two values for equality. An empty cell is unequal to every constant."""
        if one.is_constant:
            one, other = other, one
        if one.labels and other.is_constant:
            is_equal = cell(one.place).apply(Op.EQUAL, self._code(one, other.told))
            return _Condition(is_equal, ~is_equal)
        if one.labels and other.labels and not (_are_numbers(one) and _are_numbers(other)):
            a, b = (Quantity(_label_key(v.labels, v.place)) for v in (one, other) if v.labels)
        else:
            a, b = self._alike(one, other)
        differs = a.differs_from(b)
        is_equal = ~differs & _present(a, b)
        return _Condition(is_equal, ~is_equal if other.is_constant else differs)

    def _code(self, column: _Value, text: str) -> float:
        """Return what a candidate's cell with this text is read as."""
        assert column.labels
        [code] = column.labels.encode(Cells.of(pa.chunked_array([[text]]), Dialect())).tolist()
        if np.isnan(code):
            raise InputError(f"for an empty cell, write {column.told} is missing.")
        if code not in column.labels.codes:
            if column.labels.codes_are_values and text.strip("+-.0123456789eE"):
                raise InputError(f"{column.told} holds numbers, and {quoted(text)} is none.")
            self.unknown_labels[column.told, text] = None
        return code

    def _alike(self, one: _Value, other: _Value) -> tuple[Quantity, Quantity]:
        """Return two numbers in one unit, or two dates."""
        one, other = self._as_kind_of(one, other), self._as_kind_of(other, one)
        if one.kind != other.kind:
            raise InputError(
                f"{one.told} is a {one.kind}, and {other.told} a {other.kind}. "
                "Write a date as '2020-01-31'."
            )
        return one.quantity, _in_unit(other, one.days)

    def _as_kind_of(self, value: _Value, other: _Value) -> _Value:
        """Read a text as a date beside one, and anything else as a number or a date."""
        if value.kind != "text" or other.kind != "date":
            return self._as_number(value)
        try:
            instants = read_instants(pa.chunked_array([[value.told]]), Dialect())
        except (ColumnError, pa.ArrowInvalid):
            instants = None
        if instants is None or not instants.present[0]:
            raise InputError(
                f"{quoted(value.told)} is no date such as '2020-01-31'.{self._hint(value)}"
            )
        return value._replace(kind="date", quantity=Quantity.of(instants.days_since((0, 0))[0]))

    def _as_number(self, value: _Value) -> _Value:
        if value.kind == "text":
            raise InputError(
                f"{quoted(value.told)} is text, where a number is needed.{self._hint(value)}"
            )
        if value.labels and not _are_numbers(value):
            raise InputError(f"{value.told} holds labels, which only ==, != and in can compare.")
        return value._replace(kind="number") if value.labels else value

    def _hint(self, text: _Value) -> str:
        if self._names.find(text.told) is not None:
            return f" For the column, write `{text.told}`."
        return suggestion(text.told, (column.name for column in self._original.columns))

    def _value(self, node: ast.expr) -> _Value:
        match node:
            case ast.Name(placeholder) if placeholder in self._atoms:
                return self._atom(self._atoms[placeholder])
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                value = self._number(operand)
                if isinstance(op, ast.UAdd):
                    return value
                negative = value.quantity.times(Quantity.of(-1))
                return _Value("number", negative, f"-{value.told}", value.is_constant, value.days)
            case ast.Call(ast.Name("abs"), [operand], []):
                value = self._number(operand)
                return value._replace(quantity=value.quantity.absolute(), labels=None)
            case ast.BinOp(left, ast.Add() | ast.Sub() as op, right):
                return self._sum(self._value(left), self._value(right), isinstance(op, ast.Add))
            case ast.BinOp(left, ast.Mult() | ast.Div() | ast.Mod() as op, right):
                return _product(self._number(left), self._number(right), op)
        raise InputError("it may only compare columns and constants, with + - * / % and abs().")

    def _number(self, node: ast.expr) -> _Value:
        if (value := self._as_number(self._value(node))).kind == "date":
            raise InputError(f"{value.told} is a date, which can only be added to or subtracted.")
        return value

    def _sum(self, one: _Value, other: _Value, adds: bool) -> _Value:
        """Add or subtract. Beside a date, a number with no unit is days."""
        a_date = one._replace(kind="date")
        one = self._as_kind_of(one, a_date)
        other = self._as_kind_of(other, a_date)
        dates = (one.kind == "date") + (other.kind == "date") * (1 if adds else -1)
        if dates not in (0, 1):
            raise InputError(f"{other.told} is a date, and can only be subtracted from another.")
        days = 1.0 if "date" in (one.kind, other.kind) else one.days or other.days
        combine = Quantity.plus if adds else Quantity.minus
        total = combine(_in_unit(one, days), _in_unit(other, days))
        told = f"{one.told} {'+' if adds else '-'} {other.told}"
        kind: Literal["date", "number"] = "date" if dates else "number"
        return _Value(kind, total, told, one.is_constant and other.is_constant, days)

    def _atom(self, atom: Atom) -> _Value:
        if atom.kind == "number":
            return _Value("number", Quantity.of(float(atom.text)), atom.text, True, atom.days)
        if atom.kind != "text" and (place := self._names.find(atom.text)) is not None:
            return self._column(place)
        if atom.kind == "word" and atom.text.lower() in _TRUTHS:
            return _Value("number", Quantity.of(_TRUTHS[atom.text.lower()]), atom.text, True)
        skipped = self._original.skipped
        if (
            atom.kind != "text"
            and (place := Names([s.name for s in skipped]).find(atom.text)) is not None
        ):
            raise InputError(
                f"column {quoted(atom.text)} is skipped ({skipped[place].reason}), so no rule can "
                "check it. To compare it, take it out of any --ignore, and name it with --numeric, "
                "--datetime or --categorical."
            )
        if atom.kind in ("text", "either"):
            return _Value("text", Quantity.of(np.nan), atom.text, True)
        hint = suggestion(atom.text, (column.name for column in self._original.columns))
        raise InputError(
            f"there is no column {quoted(atom.text)}.{hint or ' A label needs single quotes.'}"
        )

    def _column(self, place: int) -> _Value:
        column = self._original.columns[place]
        self.columns[place] = None
        quantity = Quantity.in_column(place, column)
        if column.labels:
            return _Value("label", quantity, column.name, labels=column.labels, place=place)
        if column.integers and not column.integers.leaves_floats_alone:
            raise InputError(
                f"{column.name} has whole numbers past 2^53, which it cannot compute with. "
                "With --categorical, it can test them for equality."
            )
        days = SECONDS_IN[column.unit] * DAYS_IN["second"] if column.unit in SECONDS_IN else None
        kind: Literal["date", "number"] = "date" if column.origin else "number"
        return _Value(kind, quantity, column.name, days=days, place=place)


def _product(one: _Value, other: _Value, op: ast.operator) -> _Value:
    """Multiply, divide or take a remainder, and keep track of any unit of time."""
    if isinstance(op, ast.Mult):
        found = one.quantity.times(other.quantity)
        days = one.days or other.days
    elif isinstance(op, ast.Div):
        found = one.quantity.over(_in_unit(other, one.days))
        days = None if other.days else one.days
    else:
        found = one.quantity.modulo(_in_unit(other, one.days))
        days = one.days
    is_constant = one.is_constant and other.is_constant
    return _Value("number", found, f"arithmetic on {one.told}", is_constant, days)


def _in_unit(value: _Value, days: float | None) -> Quantity:
    """Convert a length of time to a unit of so many days. Anything else stays as it is."""
    if not days or not value.days or days == value.days:
        return value.quantity
    return value.quantity.times(Quantity.of(value.days / days))


def _present(*quantities: Quantity) -> Expression:
    return ~any_of([quantity.value.apply(Op.MISSING) for quantity in quantities])


def _are_numbers(value: _Value) -> bool:
    return value.labels is not None and value.labels.codes_are_values


def _is_condition(node: ast.expr) -> bool:
    negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return negation or isinstance(node, ast.BoolOp | ast.Compare)


def _label_key(labels: Labels, place: int) -> Expression:
    """Return each row's label as a number that is the same in any column, or NaN if it is empty."""
    code = cell(place)
    hashes = np.array([*map(fraction_of, labels.keys), 0, np.nan])
    # A known label has no fraction, and a new one is not found.
    fraction = 0 if labels.codes_are_values else code - code.apply(Op.FLOOR)
    return code.lookup(labels.codes, hashes) + fraction
