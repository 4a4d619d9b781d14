"""What a process sets for itself, and so for its children, before it serves."""

import gc
import os
import resource
import sys
from contextlib import suppress


def fit_for_serving() -> None:
    # The usual limit of 1,024 files is less than a thousand calls need. macOS allows the first.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (10_240, 1 << 20):
        with suppress(ValueError, OSError):
            soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    # A call's objects are freed by their counts, so the collector has little to find.
    gc.set_threshold(20_000, 20, 100)


def prefer_throughput() -> None:
    """A process that is woken waits for the running one to pause, and then finds more to do.

    Its share of the CPU stays the same. A policy that the user chose is left alone.
    """
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
