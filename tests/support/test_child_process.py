"""A command in the foreground gets each signal once."""

import os
import signal
import subprocess
import sys

import pytest

RUNNER = """import os, sys
from popassess.support.child_process import run_in_foreground
run_in_foreground(sys.argv[1:], os.environ)"""
LISTENER = """import os, signal
awaited, number = {signal.SIGHUP, signal.SIGTERM}, 0
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print(os.getppid(), flush=True)
while number != signal.SIGTERM:
    arrived = signal.sigwaitinfo(awaited)
    print(number := arrived.si_signo, arrived.si_pid, flush=True)"""


@pytest.mark.parametrize("options", [[], ["--foreground"]])
def test_a_signal_is_passed_on_only_if_timeout_has_not_sent_it_to_all(options):
    command = ["timeout", *options, "120", sys.executable, "-c", RUNNER, sys.executable, "-c", LISTENER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as timeout:
        runner = int(timeout.stdout.readline())
        timeout.send_signal(signal.SIGHUP)
        first = timeout.stdout.readline()
        os.kill(runner, signal.SIGTERM)
        assert [first, *timeout.stdout] == [
            f"{signal.SIGHUP} {runner if options else timeout.pid}\n",
            f"{signal.SIGTERM} {runner}\n",
        ]
