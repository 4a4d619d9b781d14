"""Prints what is to be known of this interpreter, or fails if the runner cannot use it.

An image's own Python runs this. Its arguments are libraries to look for, as `name==version`.
"""

import json
import os
import platform
import sys
import sysconfig
from importlib import import_module
from importlib.metadata import distributions
from importlib.util import cache_from_source

if __name__ == "__main__":
    # One of the runner's libraries, orjson, has no wheel for 3.15.
    assert sys.implementation.name == "cpython" and 0x030B0000 <= sys.hexversion < 0x030F0000
    assert not sysconfig.get_config_var("Py_GIL_DISABLED")
    # A "minimal" package of Python lacks some.
    for module in ("asyncio", "ctypes", "decimal", "ssl"):
        import_module(module)
    library, version = platform.libc_ver()
    target = {
        "executable": sys.executable,
        "version": ".".join(map(str, sys.version_info[:3])),
        "machine": platform.machine(),
        "glibc": version if library == "glibc" else None,
    }
    is_compiled = os.path.exists(cache_from_source(str(sys.modules["asyncio"].__file__)))
    has = [
        pin
        for pin in sys.argv[1:]
        for found in distributions(name=pin.partition("==")[0])
        if pin.endswith(f"=={found.version}")
    ]
    said = {"target": target, "is_compiled": is_compiled, "has": has, "variables": {**os.environ}}
    print(json.dumps(said), flush=True)
