"""Scripts written for Sacred behave the same with our Experiment."""

import runpy
import textwrap
from pathlib import Path

import pytest
from conftest import finish, read_json

from experiments.tracking import Experiment
from mlcore import InputError
from mlcore.rules import whole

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


def script(name, library, main="    return seen()"):
    top = f"import sacred\nfrom {library} import Experiment\n"
    Path("x.py").write_text(
        f"{top}{textwrap.dedent(SCRIPTS[name])}\n@ex.automain\ndef main(_log):\n{main}\n"
    )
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
    stock, ours = (
        script(name, library).run_commandline(f"x.py with {words} seed=1 -u -C no")
        for library in ("sacred", "experiments.tracking")
    )
    assert (ours.config, ours.result) == (stock.config, stock.result)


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
        script(name, "experiments.tracking").configure(updates)


def test_labels_that_sacred_refuses_as_keys(cli):
    Path("t.csv").write_text(
        "x,y\n" + "".join(f"{i % 9},{'<=50K' if i % 4 else 'a.b'}\n" for i in range(40))
    )
    assert (
        cli("forest with data=t.csv target=y pictures=False class_weight={<=50K:1,a.b:9}").status
        == 0
    )
    assert read_json("runs/1/config.json")["class_weight"] == {"<=50K": 1, "a.b": 9}
    assert cli("rerun 1").status == cli("forest with runs/1/config.json").status == 0


def test_a_file_named_like_a_named_config_is_never_unpickled():
    for name in ("slow", "data.wine"):
        Path(name).write_text("cos\nmkdir\n(S'ran'\ntR.")
    assert script("nested", "experiments.tracking").configure({}, ["slow"])["opt"]["lr"] == 0.001
    with pytest.raises(InputError, match="must end in"):
        script("ingredients", "experiments.tracking").configure({}, ["data.wine"])


def test_sacreds_arguments(tmp_path):
    import sacred

    @sacred.cli_option("-z", "--zone")
    def zone(args, run):
        """Where it ran."""
        run.info["zone"] = args

    gatherers = [sacred.host_info_gatherer("room")(lambda: 5)]
    notebook = {
        "Experiment": Experiment,
        "given": (tmp_path, gatherers, [zone], False),
        "rules": {"n": whole(1)},
    }
    exec("ex = Experiment('cell', (), True, *given, rules=rules)", notebook)
    ex = notebook["ex"]
    ex.add_config(n=1)
    ex.main(
        ex.capture(lambda n: [ex.configure({"n": 9})["n"], ex.captured_functions[-1].config["n"]])
    )
    assert ex.run_commandline("x.py with n=2 -z north").result == [9, 2]
    record = read_json("runs/1/run.json")
    assert (record["host"]["room"], read_json("runs/1/info.json")["zone"]) == (5, "north")
    assert (record["experiment"]["base_dir"], record["experiment"]["repositories"]) == (
        str(tmp_path),
        [],
    )


def test_logs_and_the_output_of_subprocesses_are_shown_and_kept(spawn):
    lines = ["print('first')", "_log.info('fine')", "_log.warning('odd')", "_log.debug('hidden')"]
    lines += [
        "import os; os.system('echo child; echo trouble >/dev/stderr; sleep 0.2')",
        "print('last')",
    ]
    script("nested", "experiments.tracking", "\n".join(f"    {line}" for line in lines))
    done = finish(spawn("x.py"))
    logged = ["INFO - x.main - fine", "WARNING - x.main - odd"]
    assert done.out.startswith("first\nchild\nlast\n") and done.err.splitlines() == [
        *logged,
        "trouble",
    ]
    kept = Path("runs/1/cout.txt").read_text().splitlines()
    assert kept[:3] == ["first", *logged] and sorted(kept[3:]) == ["child", "last", "trouble"]
