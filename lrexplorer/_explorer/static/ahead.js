// The curve and the code at a slider's other stops. They are fetched once the pointer or the focus reaches it,
// nearest first, so that a move is shown at once however far the kernel is. Python works out every one.

const MOST_REQUESTS = 4; // on their way at once, so that a real edit never has long to wait
const SPACING = 40; // milliseconds between requests, which leaves the kernel mostly idle

class Ahead {
  #model;
  #kernel;
  #draw;
  #slider; // its model
  #previews = new Map(); // by position; null for a value that is refused
  #asked = new Set();
  #requests = 0;
  #batch = 2; // stops in one request: about as many as the kernel has lately had time for
  #timer;
  #wanted = false;
  #unanswered = null; // the position of the last move, until the kernel has shown it

  constructor(model, kernel, draw) {
    this.#model = model;
    this.#kernel = kernel;
    this.#draw = draw;
  }

  // The preview of a move that the kernel has yet to answer, if it is here.
  get preview() {
    return this.#previews.get(this.#unanswered);
  }

  listen(root) {
    const sliderAt = (target) => target?.closest?.(".lrx-slider");
    // While one slider is dragged, the pointer may cross others.
    root.addEventListener(
      "pointerover",
      ({ target, buttons }) => buttons || this.#follow(sliderAt(target) ?? sliderAt(document.activeElement)),
    );
    root.addEventListener("pointerleave", ({ buttons }) => buttons || this.#follow(sliderAt(document.activeElement)));
    for (const name of ["focusin", "keydown", "pointerdown"]) {
      root.addEventListener(name, ({ target }) => this.#follow(sliderAt(target)), true);
    }
    // The kernel's next contents would drop them too, but a distant kernel is late.
    for (const name of ["change", "click"]) {
      root.addEventListener(name, ({ target }) => sliderAt(target) || this.drop(), true);
    }
  }

  // With each of the kernel's contents: `slide` is the move that led to them, if nothing else has changed.
  answered(slide) {
    if (!slide || slide.slider !== this.#slider?.model_id) this.drop();
    else if (slide.position === this.#unanswered) this.#unanswered = null;
  }

  drop() {
    this.#previews = new Map();
    this.#asked = new Set();
    this.#unanswered = null;
    this.#fetchSoon();
  }

  close() {
    this.#wanted = false;
    this.#slider?.off("change:value", this.#moved);
  }

  async #follow(element) {
    this.#wanted = Boolean(element);
    if (!element) return;
    const slider = await this.#model.widget_manager.get_model(idOf(element));
    if (slider !== this.#slider) {
      this.#slider?.off("change:value", this.#moved);
      this.#slider = slider;
      slider.on("change:value", this.#moved);
      this.drop();
    }
    this.#fetchSoon();
  }

  #moved = (slider, position, { updated_view: byUser }) => {
    if (!byUser) return;
    this.#kernel.slide(slider.model_id, position);
    this.#unanswered = position;
    if (this.preview) this.#draw();
  };

  #fetchSoon() {
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      this.#fetch();
    }, SPACING);
  }

  #nearestMissing() {
    const here = this.#slider.get("value");
    const all = Array.from({ length: this.#slider.get("max") + 1 }, (_, position) => position);
    const missing = all.filter((position) => !this.#asked.has(position));
    return missing.sort((a, b) => Math.abs(a - here) - Math.abs(b - here)).slice(0, this.#batch);
  }

  async #fetch() {
    if (!this.#wanted || !this.#slider || this.#requests >= MOST_REQUESTS) return;
    const positions = this.#nearestMissing();
    if (!positions.length) return;
    const [kept, asked] = [this.#previews, this.#asked]; // after a drop, a late answer goes into these and is lost
    for (const position of positions) asked.add(position);
    this.#requests += 1;
    this.#fetchSoon();
    const { previews = [] } = await this.#kernel.ask({ kind: "stops", slider: this.#slider.model_id, positions });
    this.#requests -= 1;
    this.#batch = previews.length + 1;
    previews.forEach((preview, index) => kept.set(positions[index], preview));
    if (previews.length) for (const position of positions.slice(previews.length)) asked.delete(position);
    this.#fetchSoon();
  }
}
