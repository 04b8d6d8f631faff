"""Whether the process that a record names is still running."""

import os
import time

import psutil

from experiments.store.fields import Process
from experiments.store.liveness import is_alive


def test_this_process_is_alive():
    assert is_alive(Process(os.getpid(), started=time.time()))


def test_a_recorded_process_is_dead_if_a_newer_one_has_its_id():
    a_minute_before_ours = psutil.Process().create_time() - 60
    recorded = Process(os.getpid(), started=a_minute_before_ours)
    assert not is_alive(recorded)
