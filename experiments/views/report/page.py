"""The HTML page.

Everything is escaped, and the page's Content Security Policy lets it load nothing from outside.
"""

import base64
import secrets
from datetime import date
from pathlib import Path

import jinja2

from experiments.config.names import counted
from experiments.views.rankings import setting_score
from experiments.views.report.content import Report
from experiments.views.runs import local_time
from experiments.views.text import format_score, format_value, mean_and_sd

# A report is recognised by this part of its Content Security Policy, which every release writes
# near the start of the file.
_REPORT_SIGNATURE = b"img-src data:; style-src 'unsafe-inline'; script-src 'nonce-"
_BYTES_TO_SEARCH = 1000


def render_report(title: str, report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_value": format_value,
        "counted": counted,
        "score": format_score,
        "setting_score": setting_score,
        "mean_and_sd": mean_and_sd,
        "local_time": local_time,
        "png": _as_data_url,
    }
    template = environment.get_template("report.html")
    nonce = secrets.token_hex(12)
    return template.render(title=title, report=report, today=date.today(), nonce=nonce)


def is_empty_or_a_report(path: Path) -> bool:
    with open(path, "rb") as file:
        start = file.read(_BYTES_TO_SEARCH)
    return start == b"" or _REPORT_SIGNATURE in start


def _as_data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
