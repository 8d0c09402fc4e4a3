"""Starting JupyterLab or Voilà on the explorer's notebook."""

import itertools
import json
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._errors import ScheduleError


def notebook(files: list[str]) -> dict[str, Any]:
    """One cell, in the form that our JupyterLab extension runs when the notebook opens."""
    call = f"lrx.explore({', '.join(json.dumps(file, ensure_ascii=False) for file in files)})"
    cell: dict[str, Any] = {
        "cell_type": "code",
        "id": "explorer",
        "metadata": {},
        "execution_count": None,
        "outputs": [],
    }
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return {
        "cells": [cell | {"source": ["import lrexplorer as lrx\n", "\n", call]}],
        "metadata": {"kernelspec": kernel, "lrexplorer": {"autorun": True}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }


def place_notebook(folder: Path, files: list[str]) -> Path:
    """A notebook in `folder` that begins with this call: one that is there, or a new one. None is overwritten."""
    content = notebook(files)
    for number in itertools.count(1):
        path = folder / f"lrexplorer{f'-{number}' * (number > 1)}.ipynb"
        try:
            with path.open("x", encoding="utf-8") as file:
                json.dump(content, file, indent=1)
            break
        except FileExistsError:
            if _first_cell(path) == "".join(content["cells"][0]["source"]):
                break
        except OSError as error:
            raise ScheduleError(f"Cannot write {path}: {error.strerror}. Start in a folder of your own.") from None
    return path


def _first_cell(path: Path) -> str:
    try:
        return "".join(json.loads(path.read_bytes())["cells"][0]["source"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""


def serve(options: Namespace, for_jupyter: list[str]) -> int:
    from .._explorer.opening import first_view

    paths = [Path(file) for file in options.files]
    first_view(paths, None, None)  # a bad file is an error of one line here, not a traceback in the notebook
    for_jupyter += ["--no-browser"] * options.no_browser + [f"--port={options.port}"] * (options.port is not None)
    if options.app:
        from voila.app import Voila

        with tempfile.TemporaryDirectory() as folder:
            path = place_notebook(Path(folder), [each.resolve().as_posix() for each in paths])
            sys.argv[1:] = [str(path), "--Voila.auto_token=True", "--template=lrexplorer", *for_jupyter]
            Voila.launch_instance()
    else:
        from jupyterlab.labapp import LabApp

        path = place_notebook(Path.cwd(), [each.as_posix() for each in paths])
        address = f"--LabApp.default_url=/lab/tree/{path.name}"
        settings = {"page_config_hook": _without_news}
        arguments = ["--allow-root", address, *for_jupyter]
        LabApp.initialize_server(arguments, tornado_settings=settings).start()  # type: ignore[no-untyped-call]
    return 0


def _without_news(handler: object, page: dict[str, Any]) -> dict[str, Any]:
    """JupyterLab's offer of news would cover the code pane."""
    return page | {"disabledExtensions": [*page["disabledExtensions"], "@jupyterlab/apputils-extension:announcements"]}
