"""Rules on the settings: parsed into a tree of NumPy calls, and never evaluated as Python.

A rule gives each point a violation: 0 where it holds, and larger the further the point is from
holding, so that a sampler can walk into a small feasible region.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from sondage import checks
from sondage.errors import SondageError
from sondage.space.space import Settings, Space
from sondage.space.variables import Choice

MAX_LENGTH = 2000
MAX_DEPTH = 150
ROUNDING = 1e-12  # relative to the terms compared, so that 0.1 + 0.2 <= 0.3 holds

Formula = Callable[[np.ndarray], Any]  # points -> one number for each

OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
}
FUNCTIONS = {
    name: getattr(np, name)
    for name in ("abs", "sqrt", "exp", "log", "log10", "log2", "sin", "cos", "tan", "floor", "ceil")
}
EXTREMES = {"min": np.minimum, "max": np.maximum}
OPPOSITES = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Eq: ast.NotEq, ast.In: ast.NotIn}
OPPOSITES |= {b: a for a, b in OPPOSITES.items()}


@dataclass(frozen=True)
class Rule:
    text: str
    formula: Formula
    equations: tuple[Formula, ...] = ()  # each must be 0 whatever else holds

    def violation(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            amount = self.formula(points) + np.zeros(len(points))
        return np.where(np.isnan(amount), np.inf, amount)


def name_of(function: Callable[[Settings], bool]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def rule(given: str | Callable[[Settings], bool], space: Space) -> Rule:
    if callable(given):
        return Rule(
            name_of(given), lambda points: np.array([not given(space.settings(p)) for p in points])
        )
    if not isinstance(given, str):
        raise SondageError(f"A rule must be text or a function, not {given!r}.")
    if len(given) > MAX_LENGTH:
        raise SondageError(f'The rule "{given[:40]}..." is over {MAX_LENGTH} characters long.')
    parser = _Parser(space)
    try:
        formula = parser.condition(parser.tree(given))
    except SondageError as error:
        raise SondageError(f'In the rule "{given}": {error}') from None
    return Rule(given, formula, tuple(parser.equations))


class _Parser:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.names = list(space.variables)
        self.equations: list[Formula] = []

    def tree(self, text: str) -> ast.expr:
        # Names become placeholders first, since `lambda` or `flow rate` would not parse.
        names = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        pieces = rf"""("[^"]*"|'[^']*')|(?<![\w.])({names})(?![\w(])|[\^≤≥#\n]"""
        signs = {"^": "**", "≤": "<=", "≥": ">=", "\n": " ", "#": "?"}

        def swap(found: re.Match[str]) -> str:
            return found[1] or (f"_{self.names.index(found[2])}" if found[2] else signs[found[0]])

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

    def condition(self, node: ast.expr, negate: bool = False, always: bool = True) -> Formula:
        """`always` is false below an `or`, where an equation binds only some of the points."""
        match node:
            case ast.UnaryOp(ast.Not(), inner):
                return self.condition(inner, not negate, always)
            case ast.BoolOp(operator, parts):
                every = isinstance(operator, ast.And) != negate
                formulas = [self.condition(part, negate, always and every) for part in parts]
                return _combine(np.add if every else np.fmin, formulas)
            case ast.Compare(left, [ast.In() | ast.NotIn() as test], [ast.List() | ast.Tuple()]):
                options = node.comparators[0].elts  # type: ignore[attr-defined]
                tests: list[ast.expr] = [ast.Compare(left, [ast.Eq()], [o]) for o in options]
                if tests:
                    outside = isinstance(test, ast.NotIn)
                    return self.condition(ast.BoolOp(ast.Or(), tests), negate != outside, always)
            case ast.Compare(left, [test], [right]) if type(test) in OPPOSITES:
                kind = OPPOSITES[type(test)] if negate else type(test)
                return self.comparison(left, kind, right, always)
            case ast.Compare(left, [_, _, *_] as chain, rights):
                links = zip([left, *rights], chain, rights, strict=False)
                tests = [ast.Compare(a, [test], [b]) for a, test, b in links]
                return self.condition(ast.BoolOp(ast.And(), tests), negate, always)
        raise SondageError("it must compare two things, with <, <=, ==, !=, >= or >.")

    def comparison(self, left: ast.expr, kind: type, right: ast.expr, always: bool) -> Formula:
        if kind in (ast.In, ast.NotIn):
            raise SondageError('"in" needs a list, like solvent in ["THF", "MeCN"].')
        for a, b in ((left, right), (right, left)):
            if isinstance(b, ast.Constant) and isinstance(b.value, str):
                return self.choice(a, kind, b.value)
        if kind in (ast.Gt, ast.GtE):
            left, right = right, left
        terms = self.terms(ast.BinOp(left, ast.Sub(), right))
        if kind is ast.Eq and always:
            self.equations.append(_combine(np.add, terms))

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

        return violation

    def choice(self, node: ast.expr, kind: type, word: str) -> Formula:
        if isinstance(node, ast.Name) and kind in (ast.Eq, ast.NotEq):
            index = self.column(node)
            if isinstance(variable := self.space.variables[self.names[index]], Choice):
                level = variable.value(word, self.names[index])
                return lambda points: 1.0 * ((points[:, index] == level) != (kind is ast.Eq))
        raise SondageError(f'"{word}" can only be compared with a choice, by == or !=.')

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

    def column(self, node: ast.Name) -> int:
        placeholders = {f"_{index}": name for index, name in enumerate(self.names)}
        name = checks.among(placeholders.get(node.id, node.id), self.names, "the variable")
        return self.names.index(name)


def _apply(function: Callable[[Any], Any], inner: Formula) -> Formula:
    return lambda points: function(inner(points))


def _combine(function: Callable[[Any, Any], Any], parts: list[Formula]) -> Formula:
    return lambda points: reduce(function, [part(points) for part in parts])
