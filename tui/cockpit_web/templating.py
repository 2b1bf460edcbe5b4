"""Call a template's macro. Whatever it prints is escaped, and loses its control characters."""

from datetime import UTC, datetime
from functools import cache
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cockpit_core.model import devices, limits, text
from cockpit_core.model.forms import written
from cockpit_core.views import (
    addresses,
    answers,
    changes,
    checks,
    comparison,
    figures,
    items,
    landing,
    names,
    requests,
    rows,
    tasks,
)
from cockpit_tui import mirror
from cockpit_web import assets, forms, markup, sizes


def draw(macro: str, *arguments: object) -> Markup:
    """`macro` is a template's name and that of one of its macros, such as "items.gap"."""
    template, _, name = macro.partition(".")
    module = _environment().get_template(f"{template}.html").module
    drawn: Markup = getattr(module, name)(*arguments)
    return drawn.strip()


def _moment(at: int) -> Markup:
    """The browser rewrites it for its own clock."""
    exact = datetime.fromtimestamp(at // 1000, UTC).isoformat()
    return Markup('<time datetime="{}">{}</time>').format(exact, figures.clock(at, "%b %d %H:%M"))


def _query(**values: object) -> str:
    return "?" + urlencode({name: value for name, value in values.items() if value is not None})


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("cockpit_web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: text.plain(value) if type(value) is str else value,
    )
    views = (addresses, answers, changes, checks, comparison, figures, items, landing, requests)
    modules = (*views, names, rows, tasks, assets, devices, forms, limits, markup, mirror, sizes)
    environment.globals |= {each.__name__.rpartition(".")[2]: each for each in modules}
    environment.globals |= {"moment": _moment, "query": _query}
    environment.filters |= {
        "visible": text.visible,
        "exact": text.exact_line,
        "plain": text.plain,
        "one_line": text.one_line,
        "plural": figures.plural,
        "written": written,
        "with_code": markup.with_code,
        "kind": lambda value: type(value).__name__,
    }
    return environment
