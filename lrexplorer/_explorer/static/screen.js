// The plot, the text under it and the code pane. The other scripts beside this one are its parts.

const LONG_WAIT = 8_000; // milliseconds
const SHORT_CODE = 26; // lines, which the pane shows all at once

const filled = new WeakMap();
function fill(element, html) {
  if (filled.get(element) !== html) element.innerHTML = html;
  filled.set(element, html);
}

class Toast {
  #element;
  #timer;

  constructor(element, startAfresh) {
    this.#element = element;
    element.querySelector(".lrx-dismiss").onclick = () => this.hide();
    element.querySelector(".lrx-afresh").onclick = () => {
      this.hide();
      startAfresh();
    };
  }

  say(text, { stays = false, afresh = false } = {}) {
    clearTimeout(this.#timer);
    this.#element.hidden = false;
    if (this.#element.isConnected) this.#element.togglePopover?.(true);
    this.#element.querySelector("span").textContent = text;
    this.#element.querySelector(".lrx-afresh").hidden = !afresh;
    if (!stays) this.#timer = setTimeout(() => this.hide(), 1_500 + 60 * text.length);
  }

  hide() {
    this.#element.hidden = true;
    this.#element.querySelector("span").textContent = "";
  }
}

// Block by block, since a slider changes only the block with the numbers.
function fillCode(pane, html) {
  const blocks = html.split(/(?<=\n\n\n)/);
  if (pane.children.length !== blocks.length) pane.innerHTML = "<span></span>".repeat(blocks.length);
  blocks.forEach((block, index) => fill(pane.children[index], block));
  const isShort = pane.textContent.split("\n").length <= SHORT_CODE && /^def /m.test(pane.textContent);
  pane.classList.toggle("lrx-short", isShort);
  pane.classList.toggle("lrx-paired", isShort && pane.lastChild.textContent.startsWith("def set_lr("));
}

// Shows `schedule()`, with as much of what stands above it as fits.
function scrollToSchedule(pane) {
  pane.scrollTop = 0;
  const block = [...pane.children].find((each) => /^def schedule\(/m.test(each.textContent));
  if (!block || pane.matches(".lrx-short")) return;
  const frame = pane.getBoundingClientRect();
  const lines = [...block.getClientRects()].filter((line) => line.width > 0);
  if (lines.length) pane.scrollTop = Math.min(lines[0].top - frame.top - 4, lines.at(-1).bottom - frame.bottom + 8);
}

function render({ model, el }) {
  el.innerHTML = MARKUP;
  const part = (name) => el.querySelector(`.lrx-${name}`);
  let root, plot, topic, keptFiles, drawTimer, describeTimer, handlesTimer, shownPicture;
  let isOwn = false; // until the kernel has said so, the tab keeps what it has
  let isKept = true;
  const kernel = new Kernel(model, () => !root?.matches(".jupyter-widgets-disconnected"));
  const toast = new Toast(part("toast"), () => kernel.edit({ kind: "afresh" }));
  const ahead = new Ahead(model, kernel, drawCurveAndCode);

  function drawCurveAndCode() {
    const { picture, code } = ahead.preview ?? model.get("contents");
    shownPicture = picture;
    if (plot) plot.show({ ...picture, handles: picture.handles ?? [] }, { isPreview: Boolean(ahead.preview) });
    else fill(part("sketch"), sketch(picture));
    part("plot").style.height = `${picture.layout.height}px`;
    fillCode(part("code"), code);
    clearTimeout(handlesTimer);
    if (!picture.handles) handlesTimer = setTimeout(() => findHandles(picture), PAUSE);
  }

  // A slider's move comes without handles. They return once the moves pause.
  async function findHandles(picture) {
    const { handles = [] } = await kernel.ask({ kind: "findhandles" });
    if (picture === shownPicture) plot?.placeHandles(handles);
  }

  function draw() {
    drawTimer = null;
    const contents = model.get("contents");
    drawCurveAndCode();
    for (const [name, html] of Object.entries(contents.parts)) fill(part(name), html);
    if (!root) return;
    if (topic !== contents.topic) scrollToSchedule(part("code"));
    topic = contents.topic;
    clearTimeout(describeTimer);
    describeTimer = setTimeout(() => describeControls(root), LULL);
  }

  function drawStudy() {
    const figure = model.get("study");
    part("study").hidden = !figure;
    const config = { displayModeBar: false, responsive: true };
    if (figure && plot) page.Plotly.react(part("study"), { ...structuredClone(figure), config });
  }

  function keep() {
    if (!isOwn) return;
    const { saved } = model.get("contents");
    const wasKept = isKept;
    isKept = memory.set(keptName(model), saved);
    // Files that find no room are named when the view comes back.
    if (keptFiles !== model.get("files")) memory.set(`${keptName(model)}:files`, (keptFiles = model.get("files")));
    if (saved && wasKept && !isKept)
      toast.say("This page cannot keep your edits over a reload. Save and share has other ways.");
  }

  async function startPlot() {
    const status = part("loading");
    const timer = setTimeout(
      () => (status.textContent = "The plot is waiting for the kernel, which is busy or far away."),
      LONG_WAIT,
    );
    try {
      plot = new Plot(await loadPlotly(kernel), part("plot"), kernel);
      status.remove();
      part("sketch").remove();
      draw();
      drawStudy();
    } catch (error) {
      status.textContent = "The plot could not be loaded. Reload the page: your edits are kept.";
      console.error(error);
    }
    clearTimeout(timer);
  }

  async function attach() {
    watchEdits(root, kernel);
    watchBoxes(root, kernel);
    watchKeys(root);
    watchAttention(root);
    watchExports(root, model, kernel, toast);
    watchImports(root, kernel, toast);
    ahead.listen(root);
    root.addEventListener("pointerdown", ({ target }) => target.closest(".lrx-toast") || toast.hide(), true);
    describeControls(root);
    draw();
    isOwn = await arrive(root, model, kernel, toast);
    keep();
  }

  // The widget is rendered before it is attached, so its surroundings are known only later.
  const observer = new ResizeObserver(() => {
    if (root || !part("plot").offsetParent) return;
    root = el.closest(".lrx");
    attach();
  });
  observer.observe(part("plot"));
  model.on("change:contents", () => {
    ahead.answered(model.get("contents").slide);
    keep();
    drawTimer ??= setTimeout(draw); // of several at once, draw the last
  });
  model.on("change:study", drawStudy);
  startPlot();
  draw();
  return () => {
    observer.disconnect();
    clearTimeout(handlesTimer);
    kernel.close();
    ahead.close();
    plot?.remove();
  };
}

export default { initialize: keepHearing, render };
