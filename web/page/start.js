// A JupyterLite extension with no build step: it runs the explorer in a hidden console, and shows its output.
(() => {
  const CELL = "import lrexplorer as lrx\nlrx.explore()";

  async function start(app) {
    await app.started;
    const panel = await app.commands.execute("console:create", { kernelPreference: { name: "python" } });
    await panel.sessionContext.ready;
    const finished = panel.console.inject(CELL);
    const { outputArea } = panel.console.cells.get(0);
    document.querySelector("main").append(outputArea.node); // a console would take Enter and the focus for its prompt
    await finished;
    const error = outputArea.model.toJSON().find((output) => output.output_type === "error");
    if (error) throw new Error(`${error.ename}: ${error.evalue}`);
  }

  const plugin = { id: "lrexplorer:start", autoStart: true, activate: (app) => void start(app).catch(loading.fail) };
  (window._JUPYTERLAB ??= {}).start = { init() {}, get: async () => () => ({ __esModule: true, default: plugin }) };
})();
