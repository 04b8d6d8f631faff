"""A `git` script for a trial's PATH, which runs the real git in the real project.

A trial works in a "view" of the project, where many files are links. Git would take those links
for changes.
"""

import shlex
import shutil
from pathlib import Path

# For the listed subcommands, the script first moves from the view to the real project. If the
# view's root is /tmp/view, it runs `cd "${here#/tmp/view}"`, which goes from /tmp/view/my/project
# to /my/project.
_SCRIPT = """\
#!/bin/sh
here=$(pwd -P)
case $1 in
add | commit | describe | diff | stash | status) cd "${{here#{root}}}" 2>/dev/null ;;
esac
exec {git} "$@"
"""


def write_git_stand_in(folder: Path, view_root: str, search_path: str) -> None:
    """Write a `git` into the folder, which the caller puts first on the trial's PATH."""
    git = shutil.which("git", path=search_path)
    if git is None:
        return
    script = _SCRIPT.format(root=shlex.quote(view_root), git=shlex.quote(git))
    stand_in = folder / "git"
    stand_in.write_text(script, encoding="utf-8")
    stand_in.chmod(0o755)
