"""Small stock Sacred scripts."""

from pathlib import Path

_SCRIPT = """\
import os, sys
from sacred import Experiment
ex = Experiment('mine', save_git_info=False)
open({mark!r}, 'w').close()
{head}
@ex.config
def config():
    {config}
@ex.automain
def main(n, _run, _config):
    {body}
"""

CLAIM = {
    "source": "me",
    "claim": "it",
    "experiment": "mine.py",
    "path": "result",
    "published": 2.0,
    "tolerance": 0,
    "reason": "Sums.",
}


def write_script(body, config="n = 1", name="mine.py", head=""):
    """The script's name. Importing it leaves the file `ran`. `head` starts on line 5."""
    mark = str(Path("ran").absolute())
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(_SCRIPT.format(mark=mark, head=head, config=config, body=body))
    return name
