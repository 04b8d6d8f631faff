"""What a Dask worker loads as it starts, so that its trials are warm."""

import os

from warm_processes import trials_started_by, warm_popen

trials_started_by(warm_popen).start()
os.environ["WORKERS_PROCESS_ID"] = str(os.getpid())  # a warm trial is not its worker's child
