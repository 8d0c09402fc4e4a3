// A JupyterLite extension with no build step: it runs the explorer in a console, of which the page shows the output.
(() => {
  const CELL = "import lrexplorer as lrx\nlrx.explore()";

  async function start(app) {
    await app.started;
    const panel = await app.commands.execute("console:create", { kernelPreference: { name: "python" } });
    await panel.sessionContext.ready;
    await panel.console.inject(CELL);
    const traceback = panel.node.querySelector('[data-mime-type="application/vnd.jupyter.stderr"]');
    if (traceback && !panel.node.querySelector(".jupyter-widgets")) throw new Error(traceback.textContent);
  }

  const plugin = { id: "lrexplorer:start", autoStart: true, activate: (app) => void start(app).catch(loading.fail) };
  (window._JUPYTERLAB ??= {}).start = { init() {}, get: async () => () => ({ __esModule: true, default: plugin }) };
})();
