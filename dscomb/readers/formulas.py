"""A model set that is written as a call, such as ball(1000, 100, 30). Nothing in it is run."""

import ast
import inspect
import re
from typing import Any

from dscomb import families
from dscomb.data.cells import show
from dscomb.data.matrix import ErrorMatrix
from dscomb.data.places import PathLike, as_place

_SETS = [name for name in families.__all__ if ".model_sets." in getattr(families, name).__module__]
_UNKNOWN = f"is no file and no model set; those are {', '.join(_SETS)}."
_CALL = re.compile(r"\s*[\w-]+\s*\(.*\)\s*", re.DOTALL)
_MOST_CHARACTERS = 400
_LONGEST_NAME = 255  # of a file, in bytes
_MOST_EXPONENT = 100


def is_formula(source: PathLike) -> bool:
    """A file of that name comes first."""
    if not _CALL.fullmatch(text := str(source)):
        return False
    return len(text.encode(errors="replace")) > _LONGEST_NAME or not (
        as_place(text).exists() or as_place(text).is_folder()
    )


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name(name), arguments, keywords) if name in _SETS:
            function, given = getattr(families, name), [*map(_value, arguments)]
            named = {str(each.arg): _value(each.value) for each in keywords}
            signature = inspect.signature(function)
            try:
                signature.bind(*given, **named)
            except TypeError as error:
                raise ValueError(
                    f"{error}; {name} takes {', '.join(signature.parameters)}."
                ) from None
            return function(*given, **named)
        case ast.Call(function):
            raise ValueError(f"{ast.unparse(function)} {_UNKNOWN}")
        case ast.Tuple(items) | ast.List(items):
            return [*map(_value, items)]
        case ast.BinOp(ast.Constant(10), ast.Pow(), ast.Constant(int(power))) if (
            power <= _MOST_EXPONENT
        ):
            return 10**power
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return -number
        case ast.Constant(value):
            return value
    raise ValueError(f"{ast.unparse(node)} is not a whole number, a pair of them or a model set.")


def read_formula(text: str) -> ErrorMatrix:
    """It is named as it is written, unless it has a `name`."""
    try:
        if len(text) > _MOST_CHARACTERS:
            raise ValueError(f"it is longer than {_MOST_CHARACTERS} characters.")
        call = ast.parse(text.strip(), mode="eval").body
        if not isinstance(call, ast.Call):
            raise ValueError(f"it {_UNKNOWN}")
        if all(each.arg != "name" for each in call.keywords):
            call.keywords.append(ast.keyword("name", ast.Constant(ast.unparse(call))))
        errors: ErrorMatrix = _value(call)
    except (SyntaxError, ValueError) as error:
        raise ValueError(f"{show(text)}: {getattr(error, 'msg', error)}") from None
    return errors
