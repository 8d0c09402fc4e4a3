"""Starts the explorer once under Pyodide, and adds bytecode for the modules that this imports.

Without it, a visitor's browser spends most of the start compiling them.
"""

import importlib
import py_compile
import site
import sys
import zipfile
from pathlib import Path

UNCHECKED = py_compile.PycInvalidationMode.UNCHECKED_HASH  # unpacking changes the sources' times
PACKAGES = Path(site.getsitepackages()[0])


def start_explorer():
    streams = sys.stdout, sys.stderr
    importlib.invalidate_caches()
    importlib.import_module("piplite")
    kernel = importlib.import_module("pyodide_kernel")
    kernel.ipython_shell.send_comm = lambda *message: None  # there is no page to send to
    sys.stdout, sys.stderr = streams
    importlib.import_module("lrexplorer").explore()


start_explorer()
imported = {Path(module.__file__) for module in list(sys.modules.values()) if getattr(module, "__file__", None)}
sources = {path for path in imported if path.suffix == ".py"} | set(PACKAGES.glob("lrexplorer/**/*.py"))

with zipfile.ZipFile("/runtime/python_stdlib.zip", "a", zipfile.ZIP_DEFLATED) as library:
    for path in sorted(sources):
        if path.is_relative_to(PACKAGES):
            py_compile.compile(path, doraise=True, invalidation_mode=UNCHECKED)
        elif path.parts[1:3] == ("lib", "python314.zip"):
            name = "/".join(path.parts[3:])
            Path("/tmp/module.py").write_bytes(library.read(name))
            bytecode = py_compile.compile("/tmp/module.py", dfile=str(path), doraise=True, invalidation_mode=UNCHECKED)
            library.write(bytecode, f"{name}c")
