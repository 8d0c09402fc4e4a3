// What the form's controls need from the page. Typed text is kept and marked until the curve has it, no edit overtakes
// a move, and the focus and a new error stay within reach.

const LINE = ".widget-text input";
const BOX = `${LINE}, .widget-textarea textarea`;
const SECTION = "[class*=Collapse-header]";
const UNAPPLIED = "lrx-unapplied";

// ipywidgets writes each of the kernel's answers into a box, even a late one. A locked box takes only what is typed.
function lock(box) {
  const { get } = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(box), "value");
  Object.defineProperty(box, "value", { get, set() {}, configurable: true });
}

const unlock = (box) => delete box.value;

function watchBoxes(root, kernel) {
  const typing = new WeakSet(); // boxes whose text has not been entered
  root.addEventListener("input", ({ target }) => {
    if (!target.matches(BOX)) return;
    typing.add(target);
    lock(target);
    target.classList.add(UNAPPLIED);
  });

  async function commit(box) {
    if (!typing.delete(box)) return;
    unlock(box);
    kernel.edit({ kind: "type", box: idOf(box.closest(".lrx-box")), text: box.value });
    await kernel.settled();
    if (!typing.has(box)) box.classList.remove(UNAPPLIED);
  }
  root.addEventListener(
    "change",
    (event) => {
      if (!event.target.matches(BOX)) return;
      event.stopPropagation(); // ipywidgets might hold the text back, or take it for no change before a late answer
      commit(event.target);
    },
    true,
  );
  root.addEventListener("focusout", ({ target }) => commit(target), true);
  const isEntered = ({ key, target }) => key === "Enter" && target.matches(LINE);
  root.addEventListener("keydown", (event) => isEntered(event) && commit(event.target), true);

  // The plot and the sliders swallow a press, which would leave the focus, and its text, in a box.
  root.addEventListener(
    "pointerdown",
    ({ target }) => {
      const box = document.activeElement;
      if (typing.has(box) && box !== target) box.blur();
      const thumb = target.closest(".lrx-slider")?.querySelector("[tabindex]");
      (thumb ?? target.closest(".lrx-handle, .lrx-plot"))?.focus({ preventScroll: true, focusVisible: false });
    },
    true,
  );

  root.addEventListener(
    "keydown",
    (event) => {
      const { target } = event;
      if (event.key.toLowerCase() !== "z" || !(event.ctrlKey || event.metaKey)) return;
      // The browser's own undo is for text that is being typed. After that, it would change the box and not the curve.
      const isTyping = target.matches(LINE) ? typing.has(target) : target.matches("[type=text], textarea");
      if (isTyping) return;
      event.preventDefault();
      kernel.edit({ kind: event.shiftKey ? "redo" : "undo" });
    },
    true,
  );
}

function watchEdits(root, kernel) {
  const READS_ONLY = ".lrx-pane, .lrx-copies, .lrx-downloads, .lrx-dismiss";
  const EDITS = ".widget-button:not(.lrx-chooses), .lrx-choice, .widget-toggle-button, .widget-checkbox";
  root.addEventListener("change", () => kernel.edited(), true);
  for (const name of ["pointerdown", "focusin"]) root.addEventListener(name, () => kernel.release(), true);
  root.addEventListener(
    "click",
    ({ target }) => {
      if (target.closest(READS_ONLY)) return;
      const command = target.closest("[data-act]")?.dataset;
      if (command) kernel.edit({ kind: "click", name: command.act, row: Number(command.index) });
      else if (target.closest(EDITS)) kernel.edited();
    },
    true,
  );
}

// ipywidgets leaves sections out of the tab order, and a slider with no name and its position for a value.
function describeControls(root) {
  for (const header of root.querySelectorAll(SECTION)) {
    Object.assign(header, { tabIndex: 0, role: "button", title: "Show or hide this section" });
    header.ariaExpanded = header.parentElement.matches("[class*=Collapse-open]");
  }
  for (const thumb of root.querySelectorAll(".lrx-slider [tabindex]")) {
    const row = thumb.closest(".lrx-row");
    const [label, box] = [row.querySelector("label"), row.querySelector("input")];
    Object.assign(thumb, { role: "slider", ariaLabel: label?.textContent, ariaValueText: box?.value });
  }
}

function watchKeys(root) {
  root.dataset.lmSuppressShortcuts = "true"; // keys are for the controls, not for the notebook
  root.addEventListener("focusin", () => describeControls(root));
  root.addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey) event.stopPropagation(); // Notebook 6 knows no other way
    if (!event.target.matches(SECTION) || ![" ", "Enter"].includes(event.key)) return;
    event.preventDefault();
    event.target.click();
  });
}

const isUsable = (element) => element.isConnected && !element.disabled && !element.closest("[hidden], .lrx-hidden");

// When the focused control is removed, hidden or disabled, the nearest thing around it takes the focus.
function passFocus(trail) {
  for (const around of trail.filter(isUsable)) {
    const heir = around.matches(".lrx-row") ? around.querySelector("input, select, textarea") : around;
    if (heir.tabIndex < 0) heir.tabIndex = -1; // only as an attribute does this let it have the focus
    heir.focus({ preventScroll: true });
    if (heir === document.activeElement) return;
  }
}

function watchAttention(root) {
  let trail = []; // the focused element, and those around it
  root.addEventListener("focusin", (event) => {
    const path = event.composedPath();
    trail = path.slice(0, path.indexOf(root) + 1);
  });

  new MutationObserver((changes) => {
    const [focused] = trail;
    const isElsewhere = ![focused, document.body].includes(document.activeElement);
    if (focused && !isUsable(focused) && !isElsewhere) passFocus(trail);
    else if (focused !== document.activeElement) trail = [];
    // ipywidgets may give a new widget its classes before or after it attaches it.
    const changed = changes.flatMap(({ target, addedNodes }) => [target, ...addedNodes]);
    changed.find((node) => node.matches?.(".lrx-alerts"))?.scrollIntoView({ block: "nearest" });
  }).observe(root, { subtree: true, childList: true, attributeFilter: ["disabled", "hidden", "class"] });
}
