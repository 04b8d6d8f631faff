"""Record DIAMOND's published Atari 100k scores as Sacred runs: `python replay.py FOLDER`.

This is a replay. Nothing is trained, and each run only returns a number from DIAMOND.json.
"""

import argparse
import json
from pathlib import Path

from sacred import Experiment
from sacred.observers import FileStorageObserver

SCORES = json.loads(Path(__file__).with_name("DIAMOND.json").read_text())

ex = Experiment("atari100k_replay", save_git_info=False)


@ex.config
def config():
    agent = "DIAMOND"
    game = "Alien"
    seed = 0  # an index into the game's published scores, whose real seeds are not given


@ex.main
def main(game, seed):
    return {"return": SCORES[game][seed]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the run store to write")
    arguments = parser.parse_args()
    ex.observers.append(FileStorageObserver(arguments.folder))
    options = {"--loglevel": "ERROR", "--capture": "no", "--comment": "a published score, replayed"}
    for game, scores in SCORES.items():
        for seed in range(len(scores)):
            ex.run(config_updates={"game": game, "seed": seed}, options=options)
