"""Small scripts that use plain Sacred, without our extensions."""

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

# A claim that the result of mine.py is 2.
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
    """Write a script, and return its name.

    Importing the script leaves a file named `ran`. `head` is top-level code, inserted at line 5.
    """
    mark = str(Path("ran").absolute())
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(_SCRIPT.format(mark=mark, head=head, config=config, body=body))
    return name
