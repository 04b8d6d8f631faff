"""What a Dask worker loads as it starts, so that its trials are forks of a warm server."""

import os

from warm_processes import trials_started_by, warm_popen

trials_started_by(warm_popen).start()

# Such a trial is the server's descendant, so it cannot find its worker with os.getppid().
os.environ["WORKER_PROCESS_ID"] = str(os.getpid())
