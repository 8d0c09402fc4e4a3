// Runs precompile.py in the site's own Python: node precompile.mjs PYODIDE_FOLDER PACKAGES_FOLDER
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [runtime, packages] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(`${runtime}/pyodide.mjs`));
const pyodide = await loadPyodide();
pyodide.mountNodeFS("/runtime", runtime);
pyodide.mountNodeFS(pyodide.runPython("import site; site.getsitepackages()[0]"), packages);
try {
  pyodide.runPython(readFileSync(new URL("precompile.py", import.meta.url), "utf8"), { globals: pyodide.toPy({}) });
} catch (error) {
  console.error(error.message); // uncaught, it would come with a megabyte of Pyodide's source
  process.exitCode = 1;
}
