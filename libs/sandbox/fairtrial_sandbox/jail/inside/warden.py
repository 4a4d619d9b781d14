"""PID 1 of a jail: it shuts the host out, starts the template, and makes each sandbox's PID 1."""

import os
import select
import signal
import socket
from typing import NoReturn

from fairtrial_sandbox.jail.inside import linux, template, tree
from fairtrial_sandbox.jail.inside.protocol import NOBODY, Report, Spec
from fairtrial_sandbox.jail.inside.reporting import or_report_failure, report

_SPARE_STACKS = 32


def run(
    spec: Spec, control: socket.socket, keeper: socket.socket, requests: int, joins: list[int]
) -> NoReturn:
    with or_report_failure(control, 0):
        host_proc = os.open("/proc", os.O_PATH)
        _shut_the_host_out(spec, keeper)
        # Libraries notice a fork by their pid changing, and a sandbox's program is PID 2.
        _use_up_a_pid()
        if (pid := os.fork()) == 0:
            template.run(spec, control, host_proc, joins)
        linux.close_all_but(control.fileno(), requests)
        inits = socket.socket(fileno=requests)
        _await_first_request(inits, control, pid)
        control.close()
        _supply_inits(inits)


def _shut_the_host_out(spec: Spec, keeper: socket.socket) -> None:
    linux.unshare(linux.NEWNS)
    # Much of /proc obeys the host's uid 0, whatever capabilities it lacks.
    tree.enter(spec, with_proc=spec["first_uid"] is not None or os.geteuid() != 0)
    # Mounts that come from a more privileged namespace can be neither removed nor made writable.
    linux.unshare(linux.NEWUSER | linux.NEWNS | linux.NEWNET | linux.NEWIPC | linux.NEWUTS)
    keeper.send(b".")
    keeper.recv(1)
    os.setresgid(NOBODY, NOBODY, NOBODY)
    os.setresuid(NOBODY, NOBODY, NOBODY)
    socket.sethostname("sandbox")
    # So that the service can open the namespace of each init.
    linux.prctl(linux.SET_DUMPABLE, 1)
    linux.prctl(linux.SET_PDEATHSIG, signal.SIGKILL)
    # This fails if the keeper died too early for that signal.
    keeper.send(b".")
    os.setsid()


def _use_up_a_pid() -> None:
    pid, _stack = linux.start_idle_init()
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def _await_first_request(inits: socket.socket, control: socket.socket, pid: int) -> None:
    """Until then, tell the service if the template ends, and how."""
    if inits.fileno() not in select.select([inits.fileno(), linux.pidfd_open(pid)], [], [])[0]:
        report(control, Report.EXITED, value=os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)


def _supply_inits(inits: socket.socket) -> NoReturn:
    # Each init inherits these: it reaps orphans without running, and no signal wakes it.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    stacks, most = {}, _SPARE_STACKS
    while inits.recv(1):
        pid, stack = linux.start_idle_init()
        stacks[pid] = stack
        pidfd = linux.pidfd_open(pid)
        socket.send_fds(inits, [b"."], [pidfd])
        os.close(pidfd)
        if len(stacks) > most:
            stacks = {pid: stack for pid, stack in stacks.items() if _is_alive(pid)}
            most = 2 * len(stacks) + _SPARE_STACKS
    os._exit(0)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
