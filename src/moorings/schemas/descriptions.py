"""Reads the models' docstrings. pydantic could, but that would slow every command down."""

import ast
import inspect
import sys
from collections.abc import Mapping
from functools import cache
from itertools import pairwise


def of_model(model: type) -> str | None:
    """Returns the model's own docstring, never a base class's."""
    return _one_line(model.__doc__) if model.__doc__ else None


def of_field(model: type, name: str) -> str | None:
    owner = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
    return _in_module(owner.__module__).get((owner.__name__, name))


@cache
def _in_module(module: str) -> Mapping[tuple[str, str], str]:
    found = {}
    for model in ast.walk(ast.parse(inspect.getsource(sys.modules[module]))):
        if isinstance(model, ast.ClassDef):
            for pair in pairwise(model.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[model.name, name] = _one_line(text)
    return found


def _one_line(text: str) -> str:
    return " ".join(text.split())
