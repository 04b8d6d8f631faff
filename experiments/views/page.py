"""The HTML report. Everything is escaped, and the page's policy lets it load nothing from outside."""

import base64
import secrets
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import jinja2

from experiments.views.text import cell, mean_and_sd, score


def render_report(title: str, content: Mapping[str, Any]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"cell": cell, "score": score, "mean_and_sd": mean_and_sd}
    environment.filters["png"] = lambda png: (
        "data:image/png;base64," + base64.b64encode(png).decode()
    )
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    return template.render(title=title, today=date.today(), nonce=secrets.token_hex(12), **content)
