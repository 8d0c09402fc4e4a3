// Runs pytest in a built site's Python: node pyodide.mjs SITE CHECKOUT FOLDER_WITH_PYTEST ARGUMENT...
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [site, checkout, tools, ...options] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(`${site}/python/pyodide.mjs`));
const pyodide = await loadPyodide();
const packages = new Uint8Array(readFileSync(`${site}/python/packages.zip`));
pyodide.unpackArchive(packages, "zip", { extractDir: pyodide.runPython("import site; site.getsitepackages()[0]") });
pyodide.mountNodeFS("/mounted/checkout", checkout);
pyodide.mountNodeFS("/mounted/tools", tools);
if (existsSync(`${checkout}/../shared`)) pyodide.mountNodeFS("/mounted/shared", realpathSync(`${checkout}/../shared`));

const script = `
import os, sys
sys.path = [*filter(None, sys.path), "/mounted/tools"]
sys.dont_write_bytecode = True
os.chdir("/mounted/checkout")
import pytest
int(pytest.main(["--capture=sys", "-p", "no:faulthandler", *options]))`;
process.exitCode = pyodide.runPython(script, { globals: pyodide.toPy({ options }) });
