"""Renders a report as one HTML file that needs no other."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from replication.claims.tables import number
from replication.files import write_text


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def render(template: Path, output: str, **values: Any) -> None:
    """The template may extend page.html. Values are escaped, and Markdown may hold no HTML."""
    folders = FileSystemLoader([template.parent, Path(__file__).parent])
    pages = Environment(loader=folders, autoescape=True, undefined=StrictUndefined)
    markdown = MarkdownIt("js-default")
    pages.filters |= {
        "table": lambda path: Markup(markdown.render(Path(path).read_text("utf-8"))),
        "png": lambda path: data_uri(Path(path).read_bytes(), "image/png"),
        "number": number,
    }
    write_text(output, pages.get_template(template.name).render(**values))
