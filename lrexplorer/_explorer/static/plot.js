// The plot: plotly.js, with handles on top and the values at the pointer below.

const CONFIG = {
  displaylogo: false,
  doubleClick: "autosize",
  typesetMath: false,
  showTips: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "autoScale2d"]],
  toImageButtonOptions: { filename: "schedule", scale: 2 },
};
const PAUSE = 200; // milliseconds
const CLICK_REACH = 12; // pixels

const page = (globalThis.lrexplorer ??= {}); // shared by the explorers of one page

// The first explorer of a page fetches plotly.js for all. If that takes long, its kernel may be gone, so others ask.
async function loadPlotly(kernel) {
  if (page.loading && !page.Plotly)
    await Promise.race([page.loading, new Promise((resolve) => setTimeout(resolve, PATIENCE))]);
  if (page.Plotly) return page.Plotly;
  page.loading = fetchPlotly(kernel);
  return page.loading;
}

async function fetchPlotly(kernel) {
  const { buffers } = await kernel.ask({ kind: "library" });
  // With `define` hidden, it does not go to the module loader of an older notebook.
  const script = new Blob(["(function (define, exports, module) {", buffers[0], "\n}).call(globalThis);"], {
    type: "text/javascript",
  });
  page.script ??= new Promise((onload, onerror) => {
    document.head.append(
      Object.assign(document.createElement("script"), { src: URL.createObjectURL(script), onload, onerror }),
    );
  });
  await page.script;
  page.Plotly ??= globalThis.Plotly;
  return page.Plotly;
}

function floats(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Float64Array(bytes.buffer);
}

function unpacked(trace) {
  const copy = { ...trace };
  for (const key of ["x", "y", "customdata"]) if (key in trace) copy[key] = floats(trace[key].bdata);
  return copy;
}

// What `reshape` cannot change at all.
const structure = ({ data, layout }) =>
  JSON.stringify([
    [layout.height, layout.yaxis.type, layout.xaxis.title, layout.margin, layout.annotations, layout.legend],
    layout.shapes.map((shape) => shape.name),
    data.map((trace) => [trace.name, trace.mode]),
  ]);

// What `reshape` leaves stale: ticks and markers.
const placement = ({ data, layout }) =>
  JSON.stringify([
    { ...layout, shapes: null },
    data.filter((trace) => trace.mode !== "lines").map(({ x, y }) => [x.at(-1), y.at(-1)]),
  ]);

class Plot {
  #Plotly;
  #kernel;
  #graph;
  #handles;
  #readout;
  #observer;
  #picture;
  #drawn; // the picture that Plotly last drew
  #due; // when Plotly must draw again, even if the moves go on
  #timer;
  #frozen; // the axes that stand still, by their names
  #width;

  constructor(Plotly, holder, kernel) {
    this.holder = holder;
    this.#Plotly = Plotly;
    this.#kernel = kernel;
    this.#graph = holder.appendChild(document.createElement("div"));
    this.#handles = new Handles(this, kernel);
    this.#readout = new Readout(this);
    // Reading the width while drawing would make the browser lay the page out once more.
    this.#observer = new ResizeObserver(([{ contentRect }]) => {
      this.#width = Math.floor(contentRect.width);
      if (this.#graph.layout?.width !== this.#width) this.#redraw();
    });
    this.#observer.observe(holder);
  }

  get picture() {
    return this.#picture;
  }

  axis(name) {
    return this.#graph._fullLayout[name];
  }

  // A whole redraw takes longer than a frame of the screen. So a move only reshapes what is there,
  // and Plotly redraws once the moves pause, or now and then if ticks and markers must follow.
  // After a preview it waits longer, since a redraw would hold up the kernel's answer.
  show(picture, { isPreview }) {
    const next = (this.#picture = { ...picture, data: picture.data.map(unpacked) });
    if (!this.#drawn || structure(next) !== structure(this.#drawn)) return this.#redraw();
    if (placement(next) !== placement(this.#drawn)) this.#due ??= performance.now() + PAUSE;
    if (this.#due && this.#due < performance.now()) return this.#redraw();
    reshape(this.#graph, { data: next.data, layout: this.#layout() });
    this.#handles.place(next.handles);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#redraw(), this.#due && !isPreview ? PAUSE / 4 : PAUSE);
  }

  placeHandles(handles) {
    this.#picture.handles = handles;
    if (this.#drawn) this.#handles.place(handles);
  }

  // Under a dragged handle the axes stand still, or the curve would run from the pointer.
  freezeAxes() {
    const { layout } = this.#picture;
    this.#frozen = Object.fromEntries(axisNames(layout).map((name) => [name, layout[name]]));
  }

  releaseAxes() {
    this.#frozen = null;
    this.#redraw();
  }

  // As if the pointer were at `x`, or had left. Plotly reports only a real pointer's values by itself.
  pointAt(x) {
    if (!this.#drawn) return;
    const { Fx } = this.#Plotly;
    Fx.unhover(this.#graph);
    if (x !== null) Fx.hover(this.#graph, { xval: x }, "xy");
    this.#readout.show(this.#graph._hoverdata ?? []);
  }

  remove() {
    this.#observer.disconnect();
    clearTimeout(this.#timer);
    this.#width = 0;
    this.#Plotly.purge(this.#graph);
  }

  #layout() {
    return { ...this.#picture.layout, ...this.#frozen };
  }

  #redraw() {
    clearTimeout(this.#timer);
    if (!this.#picture || !this.#width) return;
    const layout = structuredClone(this.#layout()); // Plotly writes to it
    Object.assign(layout, { width: this.#width, dragmode: this.#graph.layout?.dragmode });
    this.#Plotly.react(this.#graph, this.#picture.data, layout, CONFIG);
    if (!this.#drawn) this.#listen();
    this.#drawn = this.#picture;
    this.#due = null;
    this.#handles.place(this.#picture.handles);
    this.#readout.refresh();
  }

  #listen() {
    this.#graph.on("plotly_relayout", (change) => {
      if (change["xaxis.autorange"]) this.zoom(null);
      else if ("xaxis.range[0]" in change || "xaxis.range[1]" in change)
        this.zoom([...this.#graph.layout.xaxis.range]);
    });
    this.#graph.on("plotly_click", ({ points, event }) => {
      const y = event.clientY - this.#graph.getBoundingClientRect().top;
      const distance = (point) => Math.abs(point.yaxis._offset + point.yaxis.d2p(point.y) - y);
      const [nearest] = points.filter((point) => "meta" in point.data).sort((a, b) => distance(a) - distance(b));
      if (nearest && distance(nearest) < CLICK_REACH)
        this.#kernel.edit({ kind: "click", name: "select", row: nearest.data.meta });
    });
    this.#graph.on("plotly_hover", ({ points }) => this.#readout.show(points));
    this.#graph.on("plotly_unhover", () => this.#readout.show([]));
  }

  // The kernel keeps the window within the run. That may leave the picture as it was, so it is drawn again in any case.
  async zoom(range) {
    this.#kernel.edit({ kind: "zoom", range });
    await this.#kernel.settled();
    if (String(this.axis("xaxis")?.range) !== String(this.#picture.layout.xaxis.range)) this.#redraw();
  }
}
