"""The process that becomes the program."""

import json
import os
import socket
import sys
from typing import NoReturn

from fairtrial_sandbox.guest import program
from fairtrial_sandbox.guest.mux import Kind
from fairtrial_sandbox.jail.inside import linux


def run(
    spec: program.Program, doors: dict[int, int], line: socket.socket, notes: socket.socket
) -> NoReturn:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    linux.close_all_but(line.fileno(), notes.fileno())
    program.set_variables(spec, os.getcwd(), doors)
    loaded = program.load(spec, lambda text: notes.sendall(bytes([Kind.REFUSED]) + text))
    notes.sendall(bytes([Kind.LOADED]))
    notes.close()
    program.serve(loaded, line)


def run_as_told() -> NoReturn:
    """In an interpreter that a supervisor has started, with the rest on standard input."""
    spec, doors, descriptors, libraries = json.load(sys.stdin)
    program.import_from(libraries)
    line, notes = (socket.socket(fileno=descriptor) for descriptor in descriptors)
    line.set_inheritable(False)
    notes.set_inheritable(False)
    run(spec, doors, line, notes)
