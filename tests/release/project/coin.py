"""An experiment of a user's own, with rules and a named stream of random numbers."""

from experiments.tracking import Experiment, Run
from mlcore.rules import number, whole
from mlcore.seeding import generator

chance = number("from 0 to 1", lambda bias: 0 <= bias <= 1)
ex = Experiment(rules={"tosses": whole(1), "bias": chance})
ex.add_config(tosses=100, bias=0.5)


@ex.automain
def main(tosses, bias, seed, _run: Run):
    n_rounds = 3
    is_heads = generator(seed, "tosses").random((n_rounds, tosses)) < bias
    for step, share in enumerate(is_heads.mean(axis=1), start=1):
        _run.log_scalar("heads", share, step)
    _run.info["scores"] = {"heads": is_heads.mean()}
    _run.info["result_name"] = "heads"
    return is_heads.mean()
