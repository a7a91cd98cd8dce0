"""The worker processes of --workers."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from jetlens.errors import JetlensError
from jetlens.scoring.cluster import run


def test_no_process_has_a_socket_and_each_worker_has_one_thread():
    def sockets(pid):
        return [each for each in psutil.Process(pid).net_connections("all") if each.laddr]

    def work(job, item):
        return job * item, sockets(os.getpid()), sockets(os.getppid()), os.environ["MKL_NUM_THREADS"]

    before, environment = sockets(os.getpid()), dict(os.environ)
    results = sorted(run(work, 3, range(6), 2, None))
    assert [result[0] for result in results] == [0, 3, 6, 9, 12, 15]
    for _, own, parents, threads in results:
        assert (own, threads) == ([], "1") and all(each in before for each in parents)
    assert dict(os.environ) == environment


def test_a_worker_that_dies_costs_only_the_work_in_hand(tmp_path):
    def work(mark, item):
        if item == 7 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert sorted(run(work, tmp_path / "died", range(12), 2, None)) == list(range(12))
    with pytest.raises(JetlensError, match="workers died"):
        list(run(lambda _, item: os._exit(1), None, range(2), 2, None))


def test_an_error_reaches_the_caller_and_stops_the_other_workers():
    def work(_, item):
        if item == 1:
            raise JetlensError("a bad chunk")
        time.sleep(3600)

    with pytest.raises(JetlensError, match="a bad chunk"):
        list(run(work, None, range(4), 2, None))


KILLED = """
import os, time
from jetlens.scoring.cluster import run
list(run(lambda _, item: print(flush=True) or time.sleep(3600), None, range(2), 2, None))
"""


def test_workers_do_not_outlive_a_killed_command():
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", KILLED], **options) as command:
        command.stdout.readline()
        command.kill()
        command.communicate(timeout=60)  # which ends only once no worker holds the output open
