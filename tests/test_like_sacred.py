"""Scripts written for Sacred behave the same with our Experiment."""

import runpy
import textwrap
from pathlib import Path

import pytest
import sacred
from conftest import finish, read_json

from experiments.tracking import Experiment
from mlcore import InputError
from mlcore.rules import whole

PICKLE_WITH_CODE = "cos\nmkdir\n(S'ran'\ntR."  # loading it would make a folder named `ran`

# Each text is the middle of a script. It defines `ex` and `seen`, a captured function that
# the script's main function calls.
SCRIPTS = {
    "nested": """
        ex = Experiment()
        @ex.config
        def config():
            opt = {"lr": 0.1, "momentum": 0.9, "decay": {"every": 5, "by": 0.5}}
            step = 2 * opt["lr"]
        @ex.named_config
        def slow():
            opt = {"lr": 0.001}
        @ex.capture(prefix="opt")
        def seen(lr, momentum):
            return [lr, momentum]
        """,
    "derived": """
        ex = Experiment()
        @ex.config
        def config():
            kind = "tree"
            size = 4
            if kind == "net":
                width = 8 * size
                limit = "none"
            else:
                limit = 3
        @ex.config
        def more(size):
            label = f"size {size}"
        @ex.named_config
        def scaled():
            size = 10
            label = f"{size} scaled"
        @ex.capture
        def seen(label, extra=0):
            return [label, extra]
        """,
    "ingredients": """
        paths = sacred.Ingredient("data.paths", save_git_info=False)
        paths.add_config(root="here")
        data = sacred.Ingredient("data", ingredients=[paths], save_git_info=False)
        @data.config
        def data_config(paths):
            name = "iris"
            file = paths["root"] + "/" + name
        @data.named_config
        def wine():
            name = "wine"
        @data.capture
        def seen(file):
            return file
        ex = Experiment("mine", [data], save_git_info=False)
        @ex.config
        def config(data):
            title = data["name"].upper()
        """,
    "hooks": """
        ex = Experiment()
        ex.add_config(lr=0.1, epochs=3, layers=[1, 2])
        ex.add_named_config("long", epochs=100)
        @ex.config_hook
        def hook(config, command_name, logger):
            return {"lr": 1 / config["epochs"], "command": command_name}
        @ex.capture
        def seen(_config):
            return _config["lr"]
        """,
}


def write_script(name, library="experiments.tracking", main="return seen()"):
    """Write x.py, which imports Experiment from `library`. `main` is its main function's body."""
    parts = [
        "import sacred",
        f"from {library} import Experiment",
        textwrap.dedent(SCRIPTS[name]),
        "@ex.automain",
        "def main(_log):",
        textwrap.indent(textwrap.dedent(main), "    "),
    ]
    Path("x.py").write_text("\n".join(parts) + "\n")


def experiment(name, library="experiments.tracking"):
    """The `ex` of one of the SCRIPTS."""
    write_script(name, library)
    return runpy.run_path("x.py")["ex"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nested", ""),
        ("nested", "opt.lr=0.5"),
        ("nested", "\"opt={'lr':0.5}\""),
        ("nested", "slow opt.decay.by=0.1"),
        ("nested", "part.json opt.momentum=0"),
        ("nested", "part.json slow"),
        ("derived", "size=5"),
        ("derived", "kind=net width=3 limit=some"),
        ("derived", "scaled size=7"),
        ("derived", "label=mine extra=2"),
        ("ingredients", ""),
        ("ingredients", "data.wine data.paths.root=there"),
        ("ingredients", "data.wine data.name=cars"),
        ("hooks", "long"),
        ("hooks", "long lr=0.5 layers=[3]"),
    ],
)
def test_a_config_resolves_as_in_stock_sacred(name, words):
    Path("part.json").write_text('{"opt": {"lr": 0.3, "decay": {"every": 1}}}')
    line = f"x.py with {words} seed=1 --unobserved --capture no"
    stock = experiment(name, library="sacred").run_commandline(line)
    ours = experiment(name).run_commandline(line)
    assert ours.config == stock.config
    assert ours.result == stock.result


@pytest.mark.parametrize(
    ("name", "updates", "cause"),
    [
        ("nested", {"opt.lrr": 1}, "did you mean 'opt.lr'"),
        ("nested", {"opt.momentum": "high"}, "opt.momentum must be a number"),
        ("nested", {"opt": {"lr": None}}, "opt.lr must be a number"),
        ("derived", {"width": 3}, "unknown config key 'width'"),
        ("derived", {"kind": "net", "width": 0.5}, "width must be a whole number"),
        ("ingredients", {"data": {"nam": "x"}}, "did you mean 'data.name'"),
        ("ingredients", {"data.name": 5}, "data.name must be text"),
        ("hooks", {"epochs": 2.5}, "epochs must be a whole number"),
        ("hooks", {"$x": 1}, "cannot be a config key"),
    ],
)
def test_wrong_keys_and_types_are_refused(name, updates, cause):
    with pytest.raises(InputError, match=cause):
        experiment(name).configure(updates)


def test_labels_that_sacred_refuses_as_keys_can_be_weighted(cli):
    lines = ["x,y\n"]
    for row in range(40):
        label = "a.b" if row % 4 == 0 else "<=50K"
        lines.append(f"{row % 9},{label}\n")
    Path("t.csv").write_text("".join(lines))

    done = cli("forest with data=t.csv target=y pictures=False class_weight={<=50K:1,a.b:9}")
    assert done.status == 0
    assert read_json("runs/1/config.json")["class_weight"] == {"<=50K": 1, "a.b": 9}
    assert cli("rerun 1").status == 0
    assert cli("forest with runs/1/config.json").status == 0


def test_a_file_named_like_a_named_config_is_never_unpickled():
    Path("slow").write_text(PICKLE_WITH_CODE)
    config = experiment("nested").configure({}, ["slow"])
    assert config["opt"]["lr"] == 0.001  # from the script's named config `slow`
    assert not Path("ran").exists()


def test_a_file_named_like_a_named_config_of_an_ingredient_is_refused():
    Path("data.wine").write_text(PICKLE_WITH_CODE)
    with pytest.raises(InputError, match="must end in"):
        experiment("ingredients").configure({}, ["data.wine"])


def made_in_a_notebook(*args, **kwargs):
    """An Experiment made by code that has no file."""
    cell_globals = {"Experiment": Experiment, "args": args, "kwargs": kwargs}
    exec("ex = Experiment(*args, **kwargs)", cell_globals)
    return cell_globals["ex"]


def test_sacreds_arguments_work_by_position(tmp_path):
    @sacred.host_info_gatherer("room")
    def room():
        return 5

    @sacred.cli_option("-z", "--zone")
    def zone(args, run):
        """Where it ran."""
        run.info["zone"] = args

    in_sacreds_order = {
        "name": "cell",
        "ingredients": (),
        "interactive": True,
        "base_dir": tmp_path,
        "additional_host_info": [room],
        "additional_cli_options": [zone],
        "save_git_info": False,
    }
    ex = made_in_a_notebook(*in_sacreds_order.values(), rules={"n": whole(low=1)})
    ex.add_config(n=1)
    ex.main(lambda n: n)

    assert ex.run_commandline("x.py with n=2 -z north").result == 2
    assert read_json("runs/1/info.json")["zone"] == "north"
    record = read_json("runs/1/run.json")
    assert record["host"]["room"] == 5
    assert record["experiment"]["base_dir"] == str(tmp_path)
    assert record["experiment"]["repositories"] == []


def test_calling_configure_during_a_run_leaves_the_runs_config_alone():
    ex = made_in_a_notebook("cell", interactive=True, rules={"n": whole(low=1)})
    ex.add_config(n=1)

    @ex.main
    def main(n):
        other = ex.configure({"n": 9})
        return {"other": other["n"], "own": main.config["n"]}

    assert ex.run_commandline("x.py with n=2").result == {"other": 9, "own": 2}


def test_logs_and_the_output_of_subprocesses_are_shown_and_kept(spawn):
    main = """
        import os
        print("first")
        _log.info("fine")
        _log.warning("odd")
        _log.debug("hidden")
        os.system("echo child; echo trouble >/dev/stderr; sleep 0.2")
        print("last")
        """
    write_script("nested", main=main)
    done = finish(spawn("x.py"))

    logged = ["INFO - x.main - fine", "WARNING - x.main - odd"]
    assert done.out.startswith("first\nchild\nlast\n")
    assert done.err.splitlines() == [*logged, "trouble"]
    kept = Path("runs/1/cout.txt").read_text().splitlines()
    assert kept[:3] == ["first", *logged]
    # Separate processes copy stdout and stderr to the file, so the order of the rest can vary.
    assert sorted(kept[3:]) == ["child", "last", "trouble"]
