"""Rejection of repeated options, of which the parser would silently keep only the last."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from shapemodel.errors import InputError


class StrictCommand(TyperCommand):
    """A command that raises `InputError` if an option that takes one value is given more than once."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for parameter, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag):
                hint = "; `shapemodel anova` tests several terms" if parameter.name in ("groups", "regress") else ""
                raise InputError(f"{parameter.opts[0]} takes one value, but was given {count} times{hint}")
        return super().parse_args(ctx, args)
