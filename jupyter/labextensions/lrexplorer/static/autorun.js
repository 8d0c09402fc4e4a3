// A JupyterLab extension with no build step: it runs the explorer's one cell when its notebook opens.
// Only the server's own configuration names that notebook. Nothing in a notebook can ask for it: even our own cell
// would import whatever file called lrexplorer.py lies beside it.
(() => {
  const EXPLORE = /^import lrexplorer as lrx\n\nlrx\.explore\(("[^"\\\n\r]*"(, )?)*\)$/;
  const WIDGET = "application/vnd.jupyter.widget-view+json";
  const named = JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "{}").lrexplorerNotebook;
  const seen = new WeakSet();

  const beginsWithOurCell = ({ model }) => EXPLORE.test(model.cells.get(0)?.sharedModel.getSource());

  // After a reload, or for a second visitor, the explorer that is there is shown again.
  async function isStillRunning({ model, sessionContext }) {
    const shown = model.cells
      .get(0)
      .outputs.toJSON()
      .map(({ data }) => data?.[WIDGET]?.model_id)
      .find(Boolean);
    if (!shown) return false;
    const reply = await sessionContext.session?.kernel?.requestCommInfo({ target_name: "jupyter.widget" });
    return shown in (reply?.content.comms ?? {});
  }

  async function run(app, panel) {
    if (panel?.context?.path !== named || !panel.content?.widgets || seen.has(panel)) return;
    seen.add(panel);
    await panel.context.ready;
    if (!beginsWithOurCell(panel)) return;
    await panel.sessionContext.ready;
    if (await isStillRunning(panel)) return;
    if (app.shell.currentWidget !== panel || !beginsWithOurCell(panel)) return;
    app.shell.collapseLeft?.();
    panel.content.deselectAll();
    panel.content.activeCellIndex = 0;
    await app.commands.execute("notebook:run-cell");
    await panel.context.save(); // with its output, the explorer survives a reload
  }

  const plugin = {
    id: "lrexplorer:autorun",
    autoStart: true,
    activate(app) {
      if (!named) return;
      app.restored.then(() => {
        app.shell.currentChanged?.connect(() => run(app, app.shell.currentWidget));
        run(app, app.shell.currentWidget);
      });
    },
  };
  (window._JUPYTERLAB ??= {}).lrexplorer = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
