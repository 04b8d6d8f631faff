"""A cache of compiled kernels that is damaged, unwritable or out of date costs only time."""

import shutil
from pathlib import Path

import pytest
from conftest import run_script

SCRIPT = """
import os

from mlcore import compiling

compiling.OPTIONS["fastmath"] = "FAST" in os.environ


@compiling.kernel
def twice(x):
    return 2 * x


print(twice(21), twice.stats.cache_misses.total())
"""


def n_compilations(**env):
    """How many times a new process compiles the kernel.

    The process must get the right answer, and print no warning.
    """
    done = run_script("mine.py", **env)
    assert done.err == ""
    answer, count = done.out.split()
    assert answer == "42"
    return int(count)


@pytest.fixture(autouse=True)
def cached_kernel(empty_folder):
    Path("mine.py").write_text(SCRIPT)
    assert n_compilations() == 1


def cut_short(content):
    return content[:40]


def zeroed_in_the_middle(content):
    start = 300
    end = 1200
    zeros = bytes(end - start)
    return content[:start] + zeros + content[end:]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"], ids=["index", "code"])
@pytest.mark.parametrize("damage", [cut_short, zeroed_in_the_middle])
def test_a_damaged_cache_is_made_again(suffix, damage):
    (path,) = Path("__pycache__").glob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert n_compilations() == 1
    assert n_compilations() == 0


def test_a_folder_in_the_way_of_the_index_only_costs_a_compilation():
    (index,) = Path("__pycache__").glob("*.nbi")
    index.unlink()
    index.mkdir()
    assert n_compilations() == 1


def test_with_nowhere_to_write_there_is_no_cache():
    # A file is in the way of every folder that numba might use.
    shutil.rmtree("__pycache__")
    Path("__pycache__").touch()
    assert n_compilations(XDG_CACHE_HOME="mine.py", HOME="mine.py") == 1


def test_a_change_of_compiler_options_compiles_the_kernel_again():
    assert n_compilations() == 0
    assert n_compilations(FAST="1") == 1
    assert n_compilations(NUMBA_BOUNDSCHECK="1") == 1
