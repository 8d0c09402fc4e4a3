// Stands in for Pyodide's own loader in the kernel's worker. It fetches all packages as one archive while Python
// starts, and tells the page how far the download is.
import { loadPyodide as loadBare } from "./pyodide.mjs";

const page = new BroadcastChannel("lrexplorer-start");

function reportDownloads(total) {
  const plainFetch = fetch;
  let loaded = 0;
  const count = (chunk) => page.postMessage({ share: (loaded += chunk.length) / total });
  self.fetch = async (...request) => {
    const response = await plainFetch(...request);
    if (!response.ok) page.postMessage({ problem: `${response.url} answered ${response.status}.` });
    response.clone().body.pipeTo(new WritableStream({ write: count })).catch(reportProblem);
    return response;
  };
}

function reportProblem(error) {
  page.postMessage({ problem: String(error) });
  throw error;
}

async function load({ packages, downloadBytes, ...options }) {
  reportDownloads(downloadBytes);
  const archive = fetch(new URL("packages.zip", import.meta.url)).then((response) => response.arrayBuffer());
  const started = loadBare({ ...options, convertNullToNone: true }); // as in any other kernel, a widget's null is None
  const [pyodide, bytes] = await Promise.all([started, archive]);
  pyodide.unpackArchive(bytes, "zip", { extractDir: pyodide.runPython("import site; site.getsitepackages()[0]") });
  return pyodide;
}

export const loadPyodide = (options) => load(options).catch(reportProblem);
