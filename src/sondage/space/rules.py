"""A rule on the settings is parsed into a tree of NumPy calls, and never evaluated as Python.

A rule gives each point a violation: 0 where it holds, and larger the further the point is from
holding, so that a sampler can walk into a small feasible region.
"""

import ast
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import eq, ne
from typing import Any

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.references import name_of
from sondage.space.space import Settings, Space
from sondage.space.variables import Choice

MAX_LENGTH = 2000  # characters
MAX_DEPTH = 150  # of nesting
MAX_BRANCHES = 64  # alternative sets of equations
ROUNDING = 1e-12  # relative to the terms compared, so that 0.1 + 0.2 <= 0.3 holds

Formula = Callable[[np.ndarray], Any]  # points -> one number for each

# The ways in which a condition can hold, each as the formulas that must then be 0.
Branches = list[tuple[Formula, ...]]


def _floor(x: Any) -> Any:
    return np.floor(np.round(x, 9))  # 0.3 / 0.1 is meant to be 3, not just under


def _modulo(a: Any, b: Any) -> Any:
    return b * np.round(np.divide(a, b) - _floor(np.divide(a, b)), 9)


OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: _modulo,
}
FUNCTIONS = {
    name: getattr(np, name)
    for name in ["abs", "sqrt", "exp", "log", "log10", "log2", "sin", "cos", "tan"]
}
FUNCTIONS |= {"floor": _floor, "ceil": lambda x: -_floor(-x)}
EXTREMES = {"min": np.minimum, "max": np.maximum}
OPPOSITES = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Eq: ast.NotEq, ast.In: ast.NotIn}
OPPOSITES |= {b: a for a, b in OPPOSITES.items()}


@dataclass(frozen=True)
class Rule:
    text: str
    formula: Formula
    branches: Branches

    def violation(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            amount = self.formula(points) + np.zeros(len(points))
        return np.where(np.isnan(amount), np.inf, amount)


def rule(given: str | Callable[[Settings], bool], space: Space) -> Rule:
    if callable(given):

        def broken(points: np.ndarray) -> np.ndarray:
            return np.array([not given(space.settings(point)) for point in points])

        return Rule(name_of(given), broken, [()])
    if not isinstance(given, str):
        raise SondageError(f"A rule must be text or a function, not {given!r}.")
    if len(given) > MAX_LENGTH:
        raise SondageError(f'The rule "{given[:40]}..." is over {MAX_LENGTH} characters long.')
    parser = _Parser(space)
    try:
        return Rule(given, *parser.condition(parser.tree(given)))
    except SondageError as error:
        raise SondageError(f'In the rule "{given}": {error}') from None


class _Parser:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.names = list(space.variables)

    def tree(self, text: str) -> ast.expr:
        # Names become placeholders first, since `lambda` or `flow rate` would not parse.
        names = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        pieces = rf"""("[^"]*"|'[^']*')|(?<![\w.])({names})(?![\w(])|[\^≤≥#\n]"""
        signs = {"^": "**", "≤": "<=", "≥": ">=", "\n": " ", "#": "?"}

        def swap(found: re.Match[str]) -> str:
            quoted, name = found.groups()
            if name:
                return f"_{self.names.index(name)}"
            return quoted or signs[found.group()]

        try:
            tree = ast.parse(re.sub(pieces, swap, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise SondageError(
                "it cannot be read. Write it like 2 * a + b <= 5, with == for equality."
            ) from None
        level: list[ast.AST] = [tree]
        for _ in range(MAX_DEPTH):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise SondageError(f"it is nested more than {MAX_DEPTH} deep.")
        return tree

    def condition(self, node: ast.expr, negate: bool = False) -> tuple[Formula, Branches]:
        match node:
            case ast.UnaryOp(ast.Not(), inner):
                return self.condition(inner, not negate)
            case ast.BoolOp(operator, parts):
                formulas, ways = zip(*(self.condition(part, negate) for part in parts), strict=True)
                if isinstance(operator, ast.And) == negate:
                    either = dict.fromkeys(branch for branches in ways for branch in branches)
                    return _combine(np.fmin, list(formulas)), list(either)
                if math.prod(map(len, ways)) > MAX_BRANCHES:
                    raise SondageError("it has too many alternatives. Split it into several rules.")
                return _combine(np.add, list(formulas)), [sum(way, ()) for way in product(*ways)]
            case ast.Compare(
                left, [ast.In() | ast.NotIn() as test], [ast.List(options) | ast.Tuple(options)]
            ):
                tests: list[ast.expr] = [ast.Compare(left, [ast.Eq()], [o]) for o in options]
                if tests:
                    outside = isinstance(test, ast.NotIn)
                    return self.condition(ast.BoolOp(ast.Or(), tests), negate != outside)
            case ast.Compare(left, [test], [right]) if type(test) in OPPOSITES:
                kind = OPPOSITES[type(test)] if negate else type(test)
                return self.comparison(left, kind, right)
            case ast.Compare(left, [_, _, *_] as chain, rights):
                links = zip([left, *rights], chain, rights, strict=False)
                tests = [ast.Compare(a, [test], [b]) for a, test, b in links]
                return self.condition(ast.BoolOp(ast.And(), tests), negate)
        raise SondageError("it must compare two things, with <, <=, ==, !=, >= or >.")

    def comparison(self, left: ast.expr, kind: type, right: ast.expr) -> tuple[Formula, Branches]:
        if kind in (ast.In, ast.NotIn):
            raise SondageError('"in" needs a list, like solvent in ["THF", "MeCN"].')
        if (words := self.words(left)) and (others := self.words(right)):
            if kind not in (ast.Eq, ast.NotEq):
                raise SondageError("words can only be compared by == or !=.")
            self.check_level(left, right)
            self.check_level(right, left)
            breaks = ne if kind is ast.Eq else eq
            return _combine(lambda a, b: 1.0 * breaks(a, b), [words, others]), [()]
        if kind in (ast.Gt, ast.GtE):
            left, right = right, left
        terms = self.terms(ast.BinOp(left, ast.Sub(), right))

        def violation(points: np.ndarray) -> Any:
            values: list[Any] = [term(points) for term in terms]
            excess, size = sum(values), sum(np.abs(value) for value in values)
            slack = np.where(np.isinf(size), 0, ROUNDING * size)
            if kind is ast.NotEq:
                return np.where(np.abs(excess) > slack, 0.0, 1.0)
            if kind in (ast.Lt, ast.Gt):
                return np.where(excess < -slack, 0, np.abs(excess) + np.finfo(float).tiny)
            excess = np.abs(excess) if kind is ast.Eq else excess
            return np.where(excess <= slack, 0, excess)

        return violation, [(_combine(np.add, terms),) if kind is ast.Eq else ()]

    def levels(self, node: ast.expr) -> tuple[str, ...]:
        if not isinstance(node, ast.Name) or node.id == "pi":
            return ()
        variable = self.space.variables[self.names[self.column(node)]]
        return variable.choices if isinstance(variable, Choice) else ()

    def words(self, node: ast.expr) -> Formula | None:
        """A quoted word or a choice, as text."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return lambda _: node.value
        if levels := self.levels(node):
            index = self.column(node)
            return lambda points: np.array(levels)[points[:, index].astype(int)]
        return None

    def check_level(self, choice: ast.expr, word: ast.expr) -> None:
        if isinstance(word, ast.Constant) and (levels := self.levels(choice)):
            checks.among(word.value, levels, self.names[self.column(choice)])

    def terms(self, node: ast.expr) -> list[Formula]:
        match node:
            case ast.BinOp(left, ast.Add(), right):
                return self.terms(left) + self.terms(right)
            case ast.BinOp(left, ast.Sub(), right):
                return self.terms(left) + [_apply(np.negative, t) for t in self.terms(right)]
        return [self.number(node)]

    def number(self, node: ast.expr) -> Formula:
        match node:
            case ast.Constant(int() | float() as value):
                constant = checks.parsed(value, "A constant")
                return lambda _: constant
            case ast.Constant(str() as word):
                raise SondageError(f'"{word}" can only be compared with a choice.')
            case ast.Name("pi"):
                return lambda _: np.pi
            case ast.Name():
                index = self.column(node)
                if self.space.is_choice[index]:
                    name = self.names[index]
                    raise SondageError(f'{name} is a choice: compare it like {name} == "a word".')
                return lambda points: points[:, index]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, inner):
                negative = isinstance(sign, ast.USub)
                return _apply(np.negative if negative else np.positive, self.number(inner))
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return _combine(OPERATORS[type(operator)], [self.number(left), self.number(right)])
            case ast.Call(ast.Name(name), arguments, []):
                checks.among(name, [*FUNCTIONS, *EXTREMES], "the function")
                formulas = [self.number(argument) for argument in arguments]
                if name in EXTREMES and len(formulas) > 1:
                    return _combine(EXTREMES[name], formulas)
                if name in FUNCTIONS and len(formulas) == 1:
                    return _apply(FUNCTIONS[name], formulas[0])
                raise SondageError(f"{name} has the wrong number of arguments.")
        raise SondageError("only numbers, variables, arithmetic and common functions are allowed.")

    def column(self, node: ast.expr) -> int:
        placeholders = {f"_{index}": name for index, name in enumerate(self.names)}
        written = ast.unparse(node)
        name = checks.among(placeholders.get(written, written), self.names, "the variable")
        return self.names.index(name)


def _apply(function: Callable[[Any], Any], inner: Formula) -> Formula:
    return lambda points: function(inner(points))


def _combine(function: Callable[[Any, Any], Any], parts: list[Formula]) -> Formula:
    return lambda points: reduce(function, [part(points) for part in parts])
