"""One thread against two, and growth from 100,000 rows to 1,000,000."""

from functools import partial

from benchmarks import workloads
from benchmarks.contenders import fit, peak_megabytes
from benchmarks.measuring import median_seconds, milliseconds, print_table, times

SIZES = (100_000, 1_000_000)


def main() -> None:
    work = workloads.load("hr-full")
    one, two = median_seconds(
        {str(n): partial(fit, "mlcore", work, n) for n in (1, 2)}, 21
    ).values()
    print_table(
        ["Fit", "One thread, ms", "Two, ms", "Ratio"],
        [["`hr-full`", milliseconds(one), milliseconds(two), times(one / two)]],
    )

    works, rows = [workloads.load("wide", size) for size in SIZES], []
    for library, rounds in (("mlcore", 3), ("scikit-learn", 1)):
        fit(library, work)
        small, large = median_seconds(
            {str(len(w.y)): partial(fit, library, w) for w in works}, rounds, False
        ).values()
        peaks = [f"{peak_megabytes(library, 'wide', size):,.0f}" for size in SIZES]
        rows.append([library, f"{small:.2f}", f"{large:.1f}", times(large / small), *peaks])
    print_table(
        [
            "Fit, `wide`",
            "100,000 rows, s",
            "1,000,000, s",
            "Ratio",
            "Peak at 100,000, MB",
            "At 1,000,000, MB",
        ],
        rows,
    )
