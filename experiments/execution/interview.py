"""Asking a user's program what config it would get, without letting it run.

The program is started with the "probe", our own code, inside its process. The probe pauses the
program just before its run, and then answers any number of questions. So checking the configs of
many trials takes only one start.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from experiments.execution.launch import Event, Launch, launched
from experiments.execution.layout import Layout
from experiments.execution.program import Program, seed_stand_ins
from experiments.execution.reading import Digests, Reading
from experiments.execution.supervising import may_run_by_import, why_no_run
from experiments.probe.channel import QUESTIONS
from experiments.probe.plain import to_json
from experiments.store.files import scratch_folder
from mlcore.errors import InputError

# The pause between polls, by the event awaited. Frequent polls would slow a starting program.
POLL_SECONDS = {"ready": 0.01, "answer": 0.001}


@dataclass(frozen=True)
class Introduction:
    """What the program is, as far as can be seen before its run."""

    classes: list[str]  # the full names of its experiment's class and base classes
    keys_with_rules: list[str]  # the keys with declared rules, if the experiment is one of ours
    named_configs: list[str]
    interpreter: str
    python_version: str
    sites: list[str]  # its interpreter's folders of packages
    modules: Digests
    inputs: Digests


@dataclass(frozen=True)
class Answer:
    """A config, or else the error that the program raised."""

    config: dict[str, Any] | None = None
    is_seeded: bool = False  # whether the question, the command or a named config gave the seed
    error: str = ""  # the name of the exception's class
    message: str = ""
    keys: Sequence[str] = ()  # the config keys that the error is about


class Interview:
    """Starts the program at the first question. After `end`, the next question restarts it."""

    def __init__(self, program: Program, layout: Layout) -> None:
        self.program = program  # `introduce` may swap in a copy with `is_run_by_import` set
        self._layout = layout
        self._running = ExitStack()
        self._launch: Launch | None = None

    def introduce(self) -> Introduction:
        """Start the program. Refuse it if it ends without coming to a run."""
        launch = self._start()
        reading = Reading(launch, run_folder=str(launch.channel))
        ready = _wait_for("ready", launch, reading)
        if ready is None:
            cause = why_no_run(launch)
            may_import = may_run_by_import(self.program, launch.exit_status)
            self.end()
            if not may_import:
                raise InputError(f"{self.program.label} {cause}")
            self.program = replace(self.program, is_run_by_import=True)
            return self.introduce()
        self._launch = launch
        return Introduction(
            classes=ready["classes"],
            keys_with_rules=ready["keys_with_rules"],
            named_configs=ready["named_configs"],
            interpreter=ready["imported"]["interpreter"],
            python_version=ready["imported"]["version"],
            sites=ready["imported"]["sites"],
            modules=reading.modules,
            inputs=reading.inputs(),
        )

    def ask(self, updates: dict[str, Any], named_configs: Sequence[str]) -> Answer:
        if self._launch is None:
            self.introduce()
        assert self._launch is not None
        question = {
            "updates": updates,
            "named_configs": list(named_configs),
            "seed_stand_ins": seed_stand_ins(updates.get("seed")),
        }
        with open(self._launch.channel / QUESTIONS, "a", encoding="utf-8") as file:
            file.write(to_json(question) + "\n")
        answer = _wait_for("answer", self._launch)
        if answer is None:
            cause = why_no_run(self._launch)
            self.end()
            return Answer(error="SystemExit", message=cause)
        del answer["kind"]
        return Answer(**answer)

    def end(self) -> None:
        """End the program, to free what it holds, such as a GPU."""
        self._launch = None
        self._running.close()

    def _start(self) -> Launch:
        scratch = self._running.enter_context(scratch_folder())
        orders = {"answers_questions": True, "run_folder": str(scratch / "run")}
        launch = launched(self.program, self._layout, scratch / "work", scratch / "output", orders)
        return self._running.enter_context(launch)


def _wait_for(kind: str, launch: Launch, reading: Reading | None = None) -> Event | None:
    """The next event of this kind; None if the program ends first."""
    while True:
        had_ended = launch.tree.has_ended()  # checked before reading, so no last event is missed
        events = launch.new_events()
        for event in events:
            if reading:
                reading.note(event)
            if event["kind"] == kind:
                return event
        if not events:
            if had_ended:
                return None
            time.sleep(POLL_SECONDS[kind])
