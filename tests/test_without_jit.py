"""The kernels' tests again, with numba switched off.

Compiled code checks no index, but plain Python does. So here a kernel that reads or writes outside
its buffer fails.
"""

import os
import re

import pytest
from conftest import ROOT, finish

# For each file, the keywords for `pytest -k` that select its kernel tests.
KERNEL_TESTS = {
    "test_splitting.py": ["best_there_is", "large_enough", "crowded"],
    "test_tree_flags.py": ["two_values_are_flags", "regression_gets", "few_rows"],
    "test_criteria_and_limits.py": ["draws_count_as_weights"],
    "test_tree_sorting.py": ["stable_and_right"],
    "test_forest_walking.py": ["walking_each_row"],
    "test_forest_inputs.py": [
        "missing_values_go",
        "close_and_huge",
        "one_split_groups",
        "prediction_alone",
        "unseen_category",
    ],
    "test_linear.py": ["plain_loop", "finite_difference"],
    "test_effects.py": ["brute_force"],
}


def test_the_kernels_pass_as_plain_python(spawn):
    files = []
    keywords = []
    for name, own_keywords in KERNEL_TESTS.items():
        files.append(ROOT / "tests" / name)
        keywords.extend(own_keywords)
    env = {**os.environ, "NUMBA_DISABLE_JIT": "1"}

    process = spawn("-m pytest -q -p no:cacheprovider -k", " or ".join(keywords), *files, env=env)

    done = finish(process)
    assert done.status == 0, done.out


@pytest.mark.parametrize("name", KERNEL_TESTS)
def test_every_listed_kernel_test_exists(name):
    """A test that is renamed or moved would otherwise drop out unnoticed."""
    source = (ROOT / "tests" / name).read_text(encoding="utf-8")
    test_names = re.findall(r"^def (test_\w+)", source, re.MULTILINE)
    for keyword in KERNEL_TESTS[name]:
        assert any(keyword in test_name for test_name in test_names), keyword
