"""Renders a document as one HTML page that needs no other file."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from respmeter.report.render.document import Document


def render(document: Document) -> str:
    templates = Environment(
        loader=PackageLoader("respmeter.report.render", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return templates.get_template("page.html").render(document=document) + "\n"
