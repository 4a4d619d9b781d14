"""The template: it loads the program once, and forks it for each sandbox."""

import gc
import importlib
import os
import select
import signal
import socket
import sys
from typing import NoReturn

from fairtrial_sandbox.guest import program
from fairtrial_sandbox.jail.inside import linux, lockdown, seccomp, tree
from fairtrial_sandbox.jail.inside.forkability import Forkability
from fairtrial_sandbox.jail.inside.protocol import ORDER, SCRATCH, Report, Spec
from fairtrial_sandbox.jail.inside.reporting import or_report_failure, report

_MAX_DESCRIPTORS = 8


def run(spec: Spec, control: socket.socket, host_proc: int, joins: list[int]) -> NoReturn:
    lockdown.join_cgroups(joins)
    forkability = Forkability(host_proc)
    linux.close_all_but(control.fileno(), *forkability.descriptors)
    linux.unshare(linux.NEWNS)
    tree.mount_scratch(spec["disk_mb"])
    lockdown.limit_template(spec)
    seccomp.JAIL.install()
    importlib.invalidate_caches()
    report(control, Report.STARTED)
    if spec["program"] is None:
        os._exit(0)

    program.set_variables(spec["program"], SCRATCH, {port: port for port in spec["doors"]})
    loaded, own_path = None, [*sys.path]
    if not spec["cold"]:
        loaded = program.load(
            spec["program"], lambda why: report(control, Report.REFUSED, text=why)
        )
    # A Harness's libraries are not trusted, so nothing that builds a sandbox may import them.
    their_path, sys.path[:] = [*sys.path], own_path
    report(control, Report.LOADED, value=forkability.holds(control.fileno()))
    # Otherwise a collection in a child would touch, and so copy, every object.
    gc.freeze()

    line = _fork_on_order(spec, control)
    sys.path[:] = their_path
    program.serve(loaded or program.load(spec["program"]), line)


def _fork_on_order(spec: Spec, control: socket.socket) -> socket.socket:
    """Return only in a new sandbox, with its line."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    handler = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    exits = linux.child_signals()
    numbers: dict[int, int] = {}
    with_proc = os.path.exists("/proc/self")
    while True:
        if exits in select.select([control.fileno(), exits], [], [])[0]:
            os.read(exits, 1024)
            _report_exits(control, numbers)
            continue
        order, descriptors, _, _ = socket.recv_fds(control, ORDER.size, _MAX_DESCRIPTORS)
        if not order:
            os._exit(0)
        (number,) = ORDER.unpack(order)
        try:
            linux.setns(descriptors[0], linux.NEWPID)
            pid = os.fork()
        except OSError as error:
            report(control, Report.FAILED, number, text=str(error).encode())
        else:
            if pid == 0:
                break
            numbers[pid] = number
        for descriptor in descriptors:
            os.close(descriptor)
    with or_report_failure(control, number):
        signal.signal(signal.SIGCHLD, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return lockdown.enter(spec, control, number, descriptors[1:], with_proc=with_proc)


def _report_exits(control: socket.socket, numbers: dict[int, int]) -> None:
    # A sandbox's PID 1 cannot finish before its program is reaped. So by reporting first, the
    # status is with the service by the time that it sees the sandbox dead.
    while numbers and (child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        code = child.si_status if child.si_code == os.CLD_EXITED else -child.si_status
        if number := numbers.pop(child.si_pid, None):
            report(control, Report.EXITED, number, code)
        os.waitpid(child.si_pid, 0)
