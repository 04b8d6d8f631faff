"""Compiled kernels check no index. As plain Python they do, so one that strays from its buffer fails here."""

import os

from conftest import ROOT, finish

KERNEL_TESTS = {
    "test_splitting": "best_there_is or large_enough or crowded or stable_and_right or walking",
    "test_linear": "plain_loop or finite_difference",
    "test_effects": "brute_force",
    "test_forest": "missing_values_go or close_and_huge or one_split_groups",
}


def test_the_kernels_pass_as_plain_python(spawn):
    files = [ROOT / "tests" / f"{name}.py" for name in KERNEL_TESTS]
    env = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    done = finish(
        spawn(
            "-m pytest -q -p no:cacheprovider -k",
            " or ".join(KERNEL_TESTS.values()),
            *files,
            env=env,
        )
    )
    assert done.status == 0, done.out
