"""Builds the explorer as a static site: JupyterLite's console under a front page of our own. Run scripts/site."""

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from string import Template

HERE = Path(__file__).resolve().parent
PYODIDE = "pyodide@314.0.8"
PYODIDE_FILES = ["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"]
WASM = [
    "--python-version=3.14",
    "--platform=pyemscripten_2026_0_wasm32",
    "--only-binary=:all:",
    "--ignore-requires-python",
]
WIDGET_FRONT_ENDS = ["jupyterlab_widgets==3.0.17", "anywidget"]
KERNEL = "@jupyterlite/pyodide-kernel-extension"
KERNEL_WHEELS = Path(sys.prefix, "share/jupyter/labextensions", KERNEL, "static/pypi")
MARK = ".lrexplorer-site"  # only a folder that has it is replaced

# Much of the download, and never imported. Of Plotly, the explorer uses only the JavaScript.
UNUSED = ["bin", "etc", "share", "_plotly_utils", "**/tests", "**/*.pyi", "**/*-linux-gnu.so", "numpy/f2py"]
UNUSED += ["numpy/_core/include", "numpy/**/*.a", "numpy/**/*_tests.*", "anywidget/*extension"]
PLOTLY_JS = "plotly/package_data/plotly.min.js"

DISABLED = [
    "@jupyterlite/repl-extension:console",  # it would run any code that the address holds
    "@jupyterlite/repl-extension:share",
    "@jupyterlite/application-extension:service-worker-manager",  # the kernel needs no files
    "@jupyterlab/apputils-extension:notification",
    "@jupyterlab/codemirror-extension:commands",
    "@jupyterlab/mathjax-extension",
]


def run(*command: str | Path, cwd: Path | None = None) -> None:
    """Shows the command's output only if it fails."""
    done = subprocess.run(command, cwd=cwd, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout}\nThis failed: {' '.join(map(str, command))}")


def pip(verb: str, *arguments: str | Path) -> None:
    run(sys.executable, "-m", "pip", verb, "--no-deps", *arguments)


def fetch_pyodide(folder: Path) -> None:
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as download:
        run("npm", "pack", PYODIDE, cwd=Path(download))
        with tarfile.open(next(Path(download).glob("*.tgz"))) as archive:
            for name in PYODIDE_FILES:
                (folder / name).write_bytes(archive.extractfile(f"package/{name}").read())
    list_packages(folder, {})


def list_packages(pyodide: Path, packages: dict[str, object]) -> None:
    """Pyodide fetches any package of its list that a cell imports, so the list holds only what lies beside it."""
    lock = pyodide / "pyodide-lock.json"
    lock.write_text(json.dumps(json.loads(lock.read_text()) | {"packages": packages}))


def install_packages(folder: Path, work: Path) -> None:
    """Our wheel, the kernel and packages.txt, as the site-packages of the browser's Python."""
    pip("wheel", "--wheel-dir", work / "wheel", HERE.parent)
    wheels = [*(work / "wheel").iterdir(), *KERNEL_WHEELS.glob("[ip]*.whl")]
    # PyYAML has no wheel for WebAssembly, but its Linux one works without the compiled part.
    platforms = [*WASM, "--platform=manylinux2014_x86_64"]
    pip("install", "--no-compile", "--target", folder, *platforms, "--requirement", HERE / "packages.txt", *wheels)

    plotly_js = (folder / PLOTLY_JS).read_bytes()
    for pattern in [*UNUSED, "plotly"]:
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
    (folder / PLOTLY_JS).parent.mkdir(parents=True)
    (folder / PLOTLY_JS).write_bytes(plotly_js)


def build_python(folder: Path, work: Path) -> None:
    """Pyodide, and all its packages in one archive."""
    fetch_pyodide(folder)
    install_packages(work / "packages", work)
    run("node", HERE / "precompile.mjs", folder, work / "packages")
    shutil.make_archive(str(folder / "packages"), "zip", work / "packages")
    shutil.copy(HERE / "page/python.mjs", folder)


def build_jupyterlite(folder: Path, work: Path, extensions: list[Path]) -> None:
    options = ["--apps=repl", "--no-sourcemaps", "--no-unused-shared-packages", f"--output-dir={folder}"]
    options += [f"--LiteBuildConfig.federated_extensions={extension}" for extension in extensions]
    (work / "lite").mkdir(exist_ok=True)
    run(sys.executable, "-m", "jupyterlite_core.app", "build", *options, cwd=work / "lite")


def widget_front_ends(work: Path) -> list[Path]:
    pip("download", "--dest", work / "widgets", "--constraint", HERE / "packages.txt", *WIDGET_FRONT_ENDS)
    return list((work / "widgets").iterdir())


def kernel_settings(site: Path) -> dict[str, object]:
    sizes = [
        (site / "python" / name).stat().st_size for name in ("pyodide.asm.wasm", "python_stdlib.zip", "packages.zip")
    ]
    # The kernel takes the packages named here for installed, and python.mjs installs them.
    installed = ["micropip", "piplite", "ipykernel", "comm", "pyodide-kernel", "jedi", "ipython"]
    settings = {
        "pyodideUrl": "./python/python.mjs",
        "disablePyPIFallback": True,
        "loadPyodideOptions": {"packages": installed, "downloadBytes": sum(sizes)},
    }
    return {f"{KERNEL}:kernel": settings}


def write_front_page(site: Path) -> None:
    """index.html becomes the application, in place of JupyterLite's own pages."""
    config = json.loads((site / "jupyter-lite.json").read_text())["jupyter-config-data"]
    config["federated_extensions"].append({"name": "start", "load": "start.js", "extension": "./extension"})
    config |= {
        "appName": "lrexplorer",
        "settingsUrl": "./build/schemas",
        "themesUrl": "./build/themes",
        "disabledExtensions": DISABLED,
        "enableMemoryStorage": True,
        "litePluginSettings": kernel_settings(site),
        "settingsOverrides": {"@jupyterlab/apputils-extension:themes": {"adaptive-theme": True}},
    }
    page = Template((HERE / "page/index.html").read_text("utf-8")).substitute(config=json.dumps(config))
    (site / "index.html").write_text(page, "utf-8")
    (site / "extensions/start").mkdir()
    shutil.copy(HERE / "page/start.js", site / "extensions/start")
    shutil.rmtree(site / "repl")


def build(target: Path) -> None:
    if target.exists() and not (target / MARK).exists() and (target.is_file() or any(target.iterdir())):
        sys.exit(f"{target} holds something else than an earlier site: name a new or an empty folder.")
    if not (shutil.which("node") and shutil.which("npm")):
        sys.exit("Building the site needs Node.js and npm: install them, and try again.")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder).resolve()
        site = work / "site"
        build_jupyterlite(site, work, widget_front_ends(work))
        build_python(site / "python", work)
        write_front_page(site)
        (site / MARK).touch()
        if target.exists():
            shutil.rmtree(target)
        shutil.copytree(site, target)
    print(f"The site is in {target}. To try it: python3 -m http.server --bind 127.0.0.1 --directory {target}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/site", description="Build the explorer as a static site.")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder, or an earlier site")
    build(parser.parse_args().folder.resolve())
