"""Rendering of a template to one HTML file."""

from importlib.metadata import version
from typing import Any

import jinja2

from shapemodel.io.atomic import stage_file
from shapemodel.io.paths import PathLike


def format_number(value: float) -> str:
    """Format `value` with three significant digits, or as an integer from 100 to 10⁹."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("shapemodel.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_ENVIRONMENT.filters |= {"percent": "{:.1%}".format, "integer": "{:,}".format, "number": format_number}


def write_page(path: PathLike, template_name: str, **context: Any) -> None:
    text = _ENVIRONMENT.get_template(template_name).render(version=version("shapemodel"), **context)
    with stage_file(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="replace")  # ids from file names may hold surrogates
