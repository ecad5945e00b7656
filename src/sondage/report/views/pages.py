"""A document as HTML. The templates escape every value, and data travel as JSON."""

import json
from dataclasses import fields
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sondage.report.views.document import Document
from sondage.results import only_finite

SIGNATURE = '<meta name="generator" content="Sondage">'


@cache
def templates(package: str) -> Environment:
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def asset(name: str) -> str:
    """A script or a style sheet. Plotly's comes from its installed package."""
    home = (
        files("plotly") / "package_data"
        if name == "plotly.min.js"
        else files(__package__) / "static"
    )
    return (home / name).read_text(encoding="utf-8")


def to_json(value: Any) -> str:
    """With null for NaN, which is not JSON."""
    try:
        return json.dumps(value, allow_nan=False, separators=(",", ":"))
    except ValueError:
        return to_json(only_finite(value))


def contents(document: Document) -> dict[str, Any]:
    """The page's `html`, and what its script draws: the `panels` in order, and the `table`."""
    values = {field.name: getattr(document, field.name) for field in fields(document)}
    charts = [chart for group in document.charts.values() for chart in group]
    return {
        "html": templates(__package__).get_template("body.html").render(values),
        "panels": [panel for chart in charts for panel in chart.panels],
        "table": [
            {"name": name, "unit": document.units.get(name, ""), "cells": only_finite(cells)}
            for name, cells in document.data.items()
        ],
    }


def report(document: Document) -> str:
    drawn = contents(document)
    scripts = ["plotly.min.js", "report.js"] if drawn["panels"] else ["report.js"]
    return (
        templates(__package__)
        .get_template("report.html")
        .render(
            title=f"{document.name}: {document.goal}",
            signature=Markup(SIGNATURE),
            body=Markup(drawn.pop("html")),
            # With no "<" in it, no text can end the script element that holds it.
            data=Markup(to_json(drawn).replace("<", "\\u003c")),
            style=Markup(asset("report.css")),
            scripts=[Markup(asset(name)) for name in scripts],
        )
    )
