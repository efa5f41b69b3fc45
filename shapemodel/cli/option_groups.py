"""Groups of options that are declared once, and that several commands receive as one argument."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

type Command = Callable[..., None]


def create_option_group(parameter_name: str, parse_options: Callable[..., object]) -> Callable[[Command], Command]:
    """Return a decorator that replaces a command's parameter `parameter_name` by the parameters of `parse_options`.

    The command receives the result of `parse_options` under that name.
    """
    declared = _get_parameters(parse_options)

    def add_options(command: Command) -> Command:
        parameters: list[inspect.Parameter] = []
        for name, parameter in _get_parameters(command).items():
            parameters += declared.values() if name == parameter_name else [parameter]

        @wraps(command)
        def run_command(**arguments: Any) -> None:
            parsed = parse_options(**{name: arguments.pop(name) for name in declared})
            command(**arguments, **{parameter_name: parsed})

        signature = inspect.Signature([parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters])
        run_command.__signature__ = signature  # type: ignore[attr-defined]
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command

    return add_options


def _get_parameters(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    """The parameters of `function`, whose annotations may name types that are imported only for type checking."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
