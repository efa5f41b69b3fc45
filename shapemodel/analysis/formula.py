"""R-style model formulas.

formulaic parses a formula into terms. Their variables are computed here from a fixed set of operators and functions,
and never by `eval`, so neither a formula nor a column name can run code.
"""

import ast
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from shapemodel.analysis.design import Term
from shapemodel.analysis.specimen_data import (
    SpecimenData,
    compute_group_means,
)
from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError, create_unknown_name_error, format_list
from shapemodel.geometry.arrays import Array, Indices

_OPERATORS: dict[type[ast.AST], Callable[..., Array]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
}
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "I": np.asarray,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
}
_FACTOR_FUNCTIONS = ("factor", "as.factor", "C")
_INDIVIDUAL_FUNCTIONS = ("between", "within")
_MAX_FORMULA_LENGTH = 1000  # bounds the recursion depth of the parsers


def parse_formula(formula: str) -> tuple[list[Term], dict[str, ast.expr]]:
    """The terms of `formula`, in order of degree as in R, and the expression of each variable by name."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    if len(formula) > _MAX_FORMULA_LENGTH:
        raise InputError(f"formula must have at most {_MAX_FORMULA_LENGTH} characters; got {len(formula)}")
    try:
        parsed = Formula(re.sub(r"^\s*(shape|coords)\s*~", "", formula))
        if not isinstance(parsed, SimpleFormula):
            raise InputError(f"formula must hold only terms, as in 'log(size) + species * site'; got {formula!r}")
        factors = {factor.expr: factor.eval_method.value for term in parsed for factor in term.factors}
        expressions = {
            name: ast.Name(name) if kind == "lookup" else _parse_expression(name) for name, kind in factors.items()
        }
    except (FormulaicError, SyntaxError, RecursionError) as error:
        raise InputError(f"cannot parse formula {formula!r}: {str(error).splitlines()[0]}") from None
    terms = [tuple(factor.expr for factor in term.factors) for term in parsed]
    if len(terms) < 2 or terms[0] != ("1",) or list(factors.values()).count("literal") > 1:
        raise InputError(
            f"formula must have at least one term, no constant factor, and keep the intercept; got {formula!r}"
        )
    return terms[1:], {name: expression for name, expression in expressions.items() if factors[name] != "literal"}


def find_column_names(expression: ast.expr) -> list[str]:
    """The columns that `expression` reads. Raises `InputError` for anything that a formula may not contain."""
    match expression:
        case ast.Name(name):
            return [name]
        case ast.Constant(int() | float()):
            return []
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return find_column_names(left) + find_column_names(right)
        case ast.UnaryOp(ast.USub(), operand):
            return find_column_names(operand)
        case ast.Call(ast.Name(function), [ast.Name(name)], []) if function in _FACTOR_FUNCTIONS:
            return [name]
        case ast.Call(ast.Name(function), [argument], []) if function in (*_FUNCTIONS, *_INDIVIDUAL_FUNCTIONS):
            return find_column_names(argument)
    functions = format_list([*_FUNCTIONS, *_INDIVIDUAL_FUNCTIONS, *_FACTOR_FUNCTIONS])
    raise InputError(
        f"a formula may contain only columns, numbers, arithmetic and the one-argument functions {functions}; "
        f"got {ast.unparse(expression)!r}"
    )


def evaluate_variable(name: str, expression: ast.expr, data: SpecimenData, individual_indices: Indices) -> Array:
    """The values `(s,)` of an expression that `find_column_names` accepts: floats for a covariate, else strings."""

    def evaluate_numbers(node: Any) -> Array:
        match node:
            case ast.Name(column):
                return data.get_numbers(column)
            case ast.Constant(int() | float() as number):
                return np.full(len(data.ids), float(str(number)))
            case ast.BinOp(left, operator, right):
                return _OPERATORS[type(operator)](evaluate_numbers(left), evaluate_numbers(right))
            case ast.UnaryOp(operator, operand):
                return _OPERATORS[type(operator)](evaluate_numbers(operand))
            case ast.Call(ast.Name(function), [argument]) if function in _INDIVIDUAL_FUNCTIONS:
                values = evaluate_numbers(argument)
                means = compute_group_means(individual_indices, values)[individual_indices]
                return means if function == "between" else values - means
            case ast.Call(ast.Name(function), [argument]) if function in _FUNCTIONS:
                return _FUNCTIONS[function](evaluate_numbers(argument))
        raise InputError(f"{name} must compute with numbers, but {ast.unparse(node)} is a factor")

    match expression:
        case ast.Name(column) if not data.is_numeric(column):
            return data.get_labels(column)
        case ast.Call(ast.Name(function), [ast.Name(column)]) if function in _FACTOR_FUNCTIONS:
            return data.get_labels(column)
    with np.errstate(all="ignore"):
        values = evaluate_numbers(expression)
    if invalid_ids := np.array(data.ids)[~np.isfinite(values)].tolist():
        raise InputError(f"{name} must be finite, but is not for {format_list(invalid_ids)}")
    return values


def _parse_expression(text: str) -> ast.expr:
    """Parse R's arithmetic, in which `^` is a power and a name may contain dots or be quoted in backticks."""
    names: list[str] = []

    def substitute_name(match: re.Match[str]) -> str:
        names.append(match[0].strip("`"))
        return f"name{len(names) - 1}"

    python_text = re.sub(r"`[^`]*`|(?<![\w.])[^\W\d][\w.]*", substitute_name, text).replace("^", "**")
    expression = ast.parse(python_text.strip(), mode="eval").body
    for node in ast.walk(expression):
        if isinstance(node, ast.Name):
            node.id = names[int(node.id.removeprefix("name"))]
    return expression


def find_name(kind: str, name: str, known_names: list[str]) -> str:
    """The term or variable among `known_names` that equals `name` but for white space."""
    validate_type(kind, name, str)
    for known_name in known_names:
        if known_name.replace(" ", "") == name.replace(" ", ""):
            return known_name
    raise create_unknown_name_error(kind, name, known_names)
