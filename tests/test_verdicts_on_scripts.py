"""The verdicts of `rerun` and `verify` on a script: what they compare, skip and allow."""

import json
import os
import time
from pathlib import Path

import pytest
from conftest import edit_json, run_script
from project_files import replace_in_script, run_command, write, write_training

from experiments.checking.printed import numbers_in

# Expressions for a script's body. No seed reaches them, so they differ in every run.
RANDOM_TEXT = "os.urandom(4).hex()"
RANDOM_NUMBER = "int.from_bytes(os.urandom(4), 'big') / 2**32"  # a number from 0 to 1

# Each run takes the first line off the file QUEUE. A shell does that, so that the file is not
# recorded as an input of the run.
NEXT_VALUE = """
def next_value():
    take = f"head -n 1 {QUEUE} && sed -i 1d {QUEUE}"
    with os.popen(f"flock {QUEUE}.lock -c '{take}'") as first_line:
        return json.loads(first_line.read())
"""


def record_with_plain_sacred(body, head=""):
    write_training(body, head)
    # Sacred's default way of capturing may lose the output of so short a run.
    done = run_script("train.py", "-F", "runs", "--capture=sys")
    assert done.status == 0, done.err


def rerun(cli, options=""):
    return cli(f"rerun 1 --script train.py {options}")


def headline(done):
    return done.out.splitlines()[0]


@pytest.fixture
def record_with_x(cli, tmp_path_factory):
    """A function of `body` and `values`, which records run 1 of a script with that body.

    The body's `x` is the first of the values in run 1, and the next value in each rerun.
    """

    def record(body, values):
        queue = tmp_path_factory.mktemp("queue") / "values"
        queue.write_text("".join(f"{json.dumps(value)}\n" for value in values))
        write_training(f"x = next_value()\n{body}", head=f"QUEUE = {str(queue)!r}\n{NEXT_VALUE}")
        run_command(cli, "train.py")

    return record


# What is compared


def test_a_script_that_leaves_nothing_to_compare_is_unchecked(cli):
    record_with_plain_sacred("_run.info['device'] = 'cpu'\nprint('done')\nreturn object()")
    done = rerun(cli)
    assert done.status == 1
    assert done.out.startswith("UNCHECKED")


def test_a_bundle_that_holds_nothing_to_compare_is_unchecked(cli):
    record_with_plain_sacred("pass")
    cli("export 1 -o paper.zip")
    done = cli("verify paper.zip --trust --json")
    assert done.json[0]["verdict"] == "UNCHECKED"
    assert done.status == 1


def test_a_random_printed_number_is_a_difference(cli):
    record_with_plain_sacred(f"print('accuracy', {RANDOM_NUMBER})")
    (difference,) = rerun(cli, "--json").json["differences"]
    assert difference.startswith("printed accuracy")


@pytest.mark.parametrize("result", ["done", True])
def test_printed_numbers_are_still_compared_if_the_result_is_no_number(cli, result):
    record_with_plain_sacred(f"print('accuracy', {RANDOM_NUMBER})\nreturn {result!r}")
    assert "printed accuracy" in rerun(cli).out


def test_printed_numbers_are_compared_without_their_timings(cli):
    body = f"""
        for epoch in range(3):
            clock = time.strftime("%H:%M:%S")
            loss = 1 / (1 + epoch)
            seconds = {RANDOM_NUMBER}
            print(f"{{clock}} epoch {{epoch}} loss {{loss}} ({{seconds}}s)")
    """
    record_with_plain_sacred(body, head="print('epoch 7 is printed before the run')")
    done = rerun(cli)
    assert done.status == 0
    # Each of the three lines gives an epoch and a loss.
    assert "6 printed numbers were compared, but not seconds" in headline(done)


@pytest.mark.parametrize(
    ("line", "numbers"),
    [
        ("loss=0.5 fps=30", {"loss": [0.5], "fps": [30]}),
        ("mean 0.5 min 0.1", {"mean": [0.5], "min": [0.1]}),
        ("1s 469us/step - loss: 0.5", {"seconds": [1], "microseconds": [469], "loss": [0.5]}),
        ("finished in 2.5 min", {"minutes": [2.5]}),
        # A coloured progress line that overwrites itself: only its last state counts.
        ("\x1b[32mloss 0.9\rloss 0.7\rloss 0.5\r\n", {"loss": [0.5]}),
    ],
)
def test_a_printed_number_is_named_after_its_label_or_its_unit(line, numbers):
    assert numbers_in(line) == numbers


def test_a_line_that_plain_sacred_cut_off_is_passed_over(cli):
    record_with_plain_sacred("print('loss 0.5')\nprint('loss 0.125')")
    Path("runs/1/cout.txt").write_text("loss 0.5\nloss 0.1")  # cut off within 0.125
    assert "1 printed number was compared" in rerun(cli).out


def test_printed_numbers_are_not_compared_if_the_result_is_a_number(cli):
    record_with_plain_sacred(f"print('free memory', {RANDOM_NUMBER})\nreturn 0.5")
    assert rerun(cli).status == 0


def test_an_array_result_is_compared_entry_by_entry(cli):
    record_with_plain_sacred("return np.arange(40) / 7", head="import numpy as np")
    assert "40 values were compared" in headline(rerun(cli))
    replace_in_script("/ 7", "/ 8")
    assert "result[1]: was 0.14" in rerun(cli).out  # 1 / 7


def test_containers_that_plain_sacred_pickles_are_compared(cli):
    head = """
        from collections import Counter, OrderedDict
        from dataclasses import make_dataclass
        import pandas as pd
    """
    body = """
        _run.info["frame"] = pd.DataFrame({"loss": [0.5, 0.25], "time": [time.time()] * 2})
        _run.info["counts"] = Counter([(0, 1), (0, 1), (1, 1)])
        _run.info["by_epoch"] = OrderedDict([(2, {3, 10})])
        _run.info["best"] = make_dataclass("Best", ["loss"])(0.25)
    """
    record_with_plain_sacred(body, head)
    # The frame's two row labels and two losses, two counts, two set members and the best loss.
    assert "9 values were compared, but not frame.time." in headline(rerun(cli))


def test_a_scripts_own_key_called_metrics_is_compared(cli):
    record_with_plain_sacred(f"_run.info['metrics'] = {{'n': {RANDOM_NUMBER}}}\nreturn 1")
    assert "info.metrics.n: was" in rerun(cli).out


def test_a_text_in_info_is_compared(cli):
    record_with_plain_sacred(f"_run.info['best_model'] = {RANDOM_TEXT}\nreturn 1")
    assert "info.best_model: was" in rerun(cli).out


def test_a_value_that_was_taken_out_of_the_record_is_a_difference(cli):
    record_with_plain_sacred("_run.info.update(a=1, b=2)")
    edit_json("runs/1/info.json", lambda info: info.pop("b"))
    assert rerun(cli, "--json").json["differences"] == ["info.b is not in the record"]


def test_an_edited_script_may_record_more(cli):
    record_with_plain_sacred("_run.info.update(a=1)")
    write_training("_run.info.update(a=1, b=2)")
    assert rerun(cli).status == 0


def test_a_file_that_only_one_run_read_is_reported_as_such(cli, record_with_x):
    Path("extra.txt").write_text("5")
    record_with_x("return int(Path('extra.txt').read_text()) if x else 1", [False, True])
    assert "data: extra.txt was read by only one of the runs" in rerun(cli).out


def test_a_changed_resource_is_named_even_if_another_has_its_file_name(cli):
    write("train/data.txt", "1")
    write("test/data.txt", "2")
    body = """
        training = ex.open_resource("train/data.txt").read()
        testing = ex.open_resource("test/data.txt").read()
        return int(training) + int(testing)
    """
    record_with_plain_sacred(body)
    assert "data:" not in rerun(cli).out
    edited = write("train/data.txt", "10")
    # Date the edit later: a file changed within a second of a run counts as output of that run.
    a_minute_later = time.time() + 60
    os.utime(edited, (a_minute_later, a_minute_later))
    assert "data: train/data.txt holds other bytes" in rerun(cli).out


# Artifacts


def saving(name, statement):
    """Return a script's body that writes a file by `statement`, and adds it as an artifact."""
    return f"{statement}\n_run.add_artifact({name!r})\nreturn 1"


@pytest.mark.parametrize(
    ("name", "statement", "said"),
    [
        ("a.npy", "np.save('a.npy', [1.0, x])", "a.npy[1]: was 2.0, now 3.0"),
        ("a.npz", "np.savez('a.npz', w=[[1.0, x]])", "a.npz.w[0][1]: was 2.0, now 3.0"),
        ("a.json", "Path('a.json').write_text(json.dumps({'k': x}))", "a.json.k: was 2, now 3"),
        ("a.csv", "Path('a.csv').write_text(f'id,p\\n1,{x}')", "a.csv.p[0]: was 2, now 3"),
        ("a.txt", "Path('a.txt').write_text(f'slope {x}')", "a.txt.slope[0]: was 2.0, now 3.0"),
        # All the words of a text file are compared as one value, reported as "<file>.its words".
        ("a.txt", "Path('a.txt').write_text('w' * x)", "a.txt.its words: other bytes"),
        ("a.pt", "Path('a.pt').write_bytes(bytes(x))", "a.pt: other bytes"),
    ],
)
def test_an_artifact_that_differs_says_in_what(cli, record_with_x, name, statement, said):
    record_with_x("import numpy as np\n" + saving(name, statement), [2, 3])
    found = rerun(cli, "--json").json
    assert found["verdict"] == "DIFFERENT"
    assert found["differences"][0].startswith(said)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("scores.csv", "loss,seconds\\n1,{x}"),
        ("plot.pdf", "made at {x}"),
        ("train.log", "12:0{x}:00 loss 0.5"),
    ],
)
def test_pictures_and_times_in_artifacts_are_skipped_and_named(cli, record_with_x, name, text):
    record_with_x(saving(name, f"Path({name!r}).write_text(f'{text}')"), [2, 3])
    done = rerun(cli)
    assert done.status == 0
    assert f"but not {name}" in headline(done)


# Code that packs `size` bytes into a file, under a date that depends on `second`.
PACKING = {
    "a.gz": "Path('a.gz').write_bytes(gzip.compress(bytes(size), mtime=second))",
    "a.pt": (
        "with zipfile.ZipFile('a.pt', 'w') as file:\n"
        "    file.writestr(zipfile.ZipInfo('w', (2020, 1, 1, 0, 0, second)), bytes(size))"
    ),
}


@pytest.mark.parametrize("name", PACKING)
def test_a_packed_artifact_is_compared_by_its_content_and_not_its_date(cli, record_with_x, name):
    body = "import gzip, zipfile\nsize, second = x\n" + saving(name, PACKING[name])
    # The first rerun changes only the file's date, and the second only its content.
    record_with_x(body, [[5, 10], [5, 20], [6, 10]])
    verdicts = [rerun(cli, "--json").json["verdict"] for _ in range(2)]
    assert verdicts == ["identical", "DIFFERENT"]


def test_a_removed_artifact_is_reported_as_not_compared(cli, record_with_x):
    record_with_x(saving("a.pt", "Path('a.pt').write_bytes(bytes(x))"), [2, 2])
    Path("runs/1/a.pt").unlink()
    assert "but not a.pt" in headline(rerun(cli))


def test_a_differing_output_that_is_not_an_artifact_is_reported_as_not_compared(cli, record_with_x):
    record_with_x("Path('train.log').write_text(str(x))\nreturn 1", [2, 3])
    assert "but not train.log" in headline(rerun(cli))


# Timings


def test_speeds_are_skipped_and_named_in_the_headline(cli):
    body = f"""
        for name in ("fps", "samples_per_sec", "epochTime", "step_ms"):
            _run.log_scalar(name, {RANDOM_NUMBER}, 0)
        _run.info["history"] = [{{"loss": 0.5, "wall_s": {RANDOM_NUMBER}}}]
        _run.info["saved_to"] = f"/tmp/{{os.getpid()}}"
        return 0.9
    """
    record_with_plain_sacred(body)
    done = rerun(cli)
    assert done.status == 0
    for name in ("fps", "samples_per_sec", "epochTime", "step_ms", "history.wall_s", "saved_to"):
        assert name in headline(done)


def test_the_timings_of_scikit_learn_are_skipped(cli):
    scores = f"dict(fit_time=[{RANDOM_NUMBER}], score_time=[{RANDOM_NUMBER}], test_score=[0.9])"
    record_with_plain_sacred(f"_run.info['scores'] = {scores}")
    assert "1 value was compared, but not scores.fit_time" in headline(rerun(cli))


def test_a_list_of_dates_or_paths_is_skipped(cli, record_with_x):
    body = "_run.info.update(ends=[f'2020-01-0{x}'], saved=[f'/tmp/{x}'])\nreturn 1"
    record_with_x(body, [2, 3])
    assert "1 value was compared, but not ends" in headline(rerun(cli))


def test_a_result_or_a_score_is_never_taken_for_a_timing(cli):
    body = f"""
        _run.log_scalar("time_to_event_mae", {RANDOM_NUMBER})
        _run.info["survival_time_auc"] = {RANDOM_NUMBER}
        return {{"n": 100, "episode_duration": {RANDOM_NUMBER}}}
    """
    record_with_plain_sacred(body)
    found = rerun(cli, "--json").json
    assert len(found["differences"]) == 3
    assert found["not_compared"] == []


def test_ignore_none_compares_timings_too(cli, record_with_x):
    record_with_x("_run.log_scalar('episode_duration', x)\nreturn 1", [2, 3])
    assert rerun(cli, "--ignore none").status == 1


@pytest.mark.parametrize("pattern", ["gpu.memory", "memory", "gpu", "info.gpu", "g*,result"])
def test_an_ignored_value_is_named_in_the_headline(cli, record_with_x, pattern):
    record_with_x("_run.info.update(gpu={'memory': x}, loss=1)\nreturn 1", [2, 3])
    done = rerun(cli, f"--ignore {pattern}")
    assert done.status == 0
    assert "gpu.memory" in headline(done)


def test_ignoring_everything_checks_nothing(cli, record_with_x):
    record_with_x("return x", [2, 3])
    assert rerun(cli, "--ignore result --json").json["verdict"] == "UNCHECKED"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--ignore gpu_memroy", "did you mean 'gpu_memory'"),
        ("--tolerance 5", "0.01 for 1%"),
        ("--tolerance nan", "--tolerance"),
        ("--times 2", "from 3"),  # it must be 1, or at least 3
    ],
)
def test_a_bad_option_is_refused_before_anything_runs(cli, record_with_x, options, cause):
    record_with_x("_run.info['gpu_memory'] = x", [2])
    assert rerun(cli, options).is_refusal(cause)
    assert not Path("runs/2").exists()


# Runs that do not repeat to the bit

# A script's body that logs the list `x` as the metric "loss", at the steps 0, 10, 20 and so on.
CURVE = "for step, loss in enumerate(x): _run.log_scalar('loss', loss, 10 * step)"


def test_a_curve_says_where_it_departs_and_how_it_ends(cli, record_with_x):
    record_with_x(CURVE, [[4.0, 2.0, 1.0, 0.5], [4.0, 2.5, 1.0, 0.55]])
    (difference,) = rerun(cli, "--json").json["differences"]
    assert difference == (
        "metric loss at step 10: was 2.0, now 2.5, and 1 more step (up to 25% off); "
        "it ends at 0.55, instead of 0.5 (10% off)"
    )


@pytest.mark.parametrize(
    ("tolerance", "verdict", "status"), [(0.26, "within tolerance", 0), (0.24, "DIFFERENT", 1)]
)
def test_a_tolerance_holds_at_every_step(cli, record_with_x, tolerance, verdict, status):
    record_with_x(CURVE, [[4.0, 2.0, 0.5], [4.0, 2.5, 0.5]])  # the middle point is 25% off
    done = rerun(cli, f"--tolerance {tolerance} --json")
    assert done.json["verdict"] == verdict
    assert not done.json["identical"]
    assert done.status == status


def test_no_tolerance_covers_a_curve_that_is_cut_short(cli, record_with_x):
    record_with_x(CURVE, [[4.0, 2.0], [4.0]])
    assert rerun(cli, "--tolerance 0.9").status == 1


def test_a_changed_checkpoint_passes_under_a_tolerance_but_is_named(cli, record_with_x):
    record_with_x(saving("a.pt", "Path('a.pt').write_bytes(bytes(x))"), [2, 3])
    done = rerun(cli, "--tolerance 0.01")
    assert done.out.startswith("Within tolerance")
    assert "the change in a.pt cannot be measured" in headline(done)


@pytest.mark.parametrize(
    ("values", "verdict", "status"),
    [
        # The first value is the recorded score, and the others are its repeats.
        # Repeats of 0.80, 0.81 and 0.82 give a prediction interval from 0.76 to 0.86.
        ([0.84, 0.80, 0.81, 0.82], "plausible", 0),
        ([0.87, 0.80, 0.81, 0.82], "IMPLAUSIBLE", 1),
        # If the repeats are all equal, chance cannot explain a recorded score that differs.
        ([0.81, 0.80, 0.80, 0.80], "DIFFERENT", 1),
        ([0.80, 0.80, 0.80, 0.80], "identical", 0),
    ],
)
def test_a_recorded_score_is_judged_by_the_spread_of_its_repeats(
    cli, record_with_x, values, verdict, status
):
    record_with_x("return x", values)
    done = rerun(cli, "--times 3 --json")
    assert done.json["verdict"] == verdict
    assert done.json["reruns"] == [2, 3, 4]  # run ids
    assert done.status == status


def test_each_score_of_a_tuple_is_judged(cli, record_with_x):
    record_with_x("return x, 0.5", [0.99, 0.80, 0.81, 0.82])
    assert "result.0: recorded 0.99, OUTSIDE" in rerun(cli, "--times 3").out


def test_a_recorded_nan_is_not_plausible_among_numbers(cli, record_with_x):
    record_with_x("return {'loss': float(x), 'n': 5}", ["nan", 0.80, 0.81, 0.82])
    assert rerun(cli, "--times 3 --json").json["verdict"] == "DIFFERENT"


def test_a_score_close_to_its_repeats_is_not_plausible_if_the_data_changed(cli, record_with_x):
    Path("table.csv").write_text("a\n1\n")
    record_with_x("Path('table.csv').read_text()\nreturn x", [0.81, 0.80, 0.81, 0.82])
    Path("table.csv").write_text("a\n2\n")
    assert rerun(cli, "--times 3 --json").json["verdict"] == "DIFFERENT"


def test_without_a_result_the_last_value_of_a_curve_is_judged(cli, record_with_x):
    recorded = [9, 0.5]  # it starts far from its repeats, but ends among them
    repeats = [[1, 0.4], [2, 0.5], [3, 0.6]]
    record_with_x(f"{CURVE}\n_run.info['n_steps'] = 2", [recorded, *repeats])
    done = rerun(cli, "--times 3")
    assert "this judges 1 score by 3 repeats" in headline(done)
    assert "metric loss: recorded 0.5, inside" in done.out


def test_a_repeat_that_fails_ends_the_repeats(cli, record_with_x):
    record_with_x("return 1 / x", [1, 2, 0, 3])  # run 3 divides by zero
    found = rerun(cli, "--times 3 --json").json
    assert found["verdict"] == "FAILED"
    assert found["reruns"] == [2, 3]  # run ids


@pytest.mark.parametrize(
    ("options", "verdict"), [("--tolerance 0.2", "within tolerance"), ("--times 3", "plausible")]
)
def test_verify_takes_the_same_options(cli, record_with_x, options, verdict):
    record_with_x("return x", [0.84, 0.80, 0.81, 0.82])
    cli("export 1 -o paper.zip")
    (found,) = cli(f"verify paper.zip --trust --json {options}").json
    assert found["verdict"] == verdict
