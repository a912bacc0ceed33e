"""Filling the templates. Every value is escaped, so users' text stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gazeline.reports.charts import series_colour


def render_page(template: str, **values: Any) -> str:
    """A page from `templates/`. Those that extend base.html need a `title`.

    >>> "<h1>a &lt; b</h1>" in render_page("base.html", title="a < b")
    True
    """
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gazeline.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"series_colour": series_colour, "zip": zip}
    environment.filters["number"] = lambda value, form=",", unit="": "–" if value is None else f"{value:{form}}{unit}"
    return environment
