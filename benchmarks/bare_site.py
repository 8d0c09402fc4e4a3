"""Builds JupyterLite as it comes, with numpy, for static_site.py. It runs in the Python that scripts/site sets up."""

import hashlib
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "web"))

import build

IPYTHON_NEEDS = """asttokens decorator executing ipython-pygments-lexers matplotlib-inline prompt-toolkit pure-eval
    pygments stack-data traitlets typing-extensions wcwidth"""
NEEDS = {"ipython": IPYTHON_NEEDS.split(), "jedi": ["parso"], "micropip": [], "comm": [], "numpy": []}


def listed(wheel: Path) -> dict[str, object]:
    """An entry of Pyodide's list of packages."""
    name, version = wheel.name.lower().split("-")[:2]
    return {
        "name": name.replace("_", "-"),
        "version": version,
        "file_name": wheel.name,
        "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "depends": NEEDS.get(name, []),
        "imports": [name],
        "install_dir": "site",
        "package_type": "package",
    }


with tempfile.TemporaryDirectory() as folder:
    pyodide = Path(folder, "lite/static/pyodide")  # where JupyterLite looks for one
    build.fetch_pyodide(pyodide)
    names = [*NEEDS, *(need for needs in NEEDS.values() for need in needs)]
    pinned = ["--constraint", build.HERE / "packages.txt"]
    build.pip("download", "--dest", pyodide, *build.WASM, *pinned, *names)
    build.list_packages(pyodide, {entry["name"]: entry for entry in map(listed, pyodide.glob("*.whl"))})
    build.build_jupyterlite(Path(sys.argv[1]), Path(folder), [])
