"""A scikit-learn classifier that is written as a call, such as SVC(C=10). Nothing in it is run."""

import ast
from typing import Any

from sklearn.utils import all_estimators

from dscomb.data.cells import show

_MOST_CHARACTERS = 2000


def read_estimator(text: str) -> Any:
    classes = dict(all_estimators("classifier"))
    try:
        if len(text) > _MOST_CHARACTERS:
            raise ValueError(f"it is longer than {_MOST_CHARACTERS} characters")
        match ast.parse(text.strip(), mode="eval").body:
            case ast.Name(name) if name in classes:
                return classes[name]()
            case ast.Call(ast.Name(name), [], keywords) if name in classes:
                values = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
                return classes[name](**values)
        raise ValueError("it is no classifier's name, or call with named values")
    except (SyntaxError, TypeError, ValueError) as error:
        cause = str(getattr(error, "msg", error)).partition(" on line")[0]
        raise ValueError(
            f"{show(text)}: {cause}. Write a scikit-learn classifier with plain values, such as "
            "'LogisticRegression(solver=\"lbfgs\", max_iter=500)'."
        ) from None
