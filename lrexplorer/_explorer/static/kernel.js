// The connection to the kernel. messages.py defines its messages.

const PATIENCE = 3_000; // milliseconds without an answer, before the connection is checked
const LULL = 400; // milliseconds without an edit, before the page makes sure that all have arrived

const randomId = () => Math.random().toString(36).slice(2);

// What Python has written into an element's classes as lrx-id-ID.
const idOf = (element) => /\blrx-id-(\w+)/.exec(element.className)[1];

class Kernel {
  #model;
  #isAlive;
  #waiting = new Map(); // requests by their ids, in the order in which they were sent
  #watchTimer;
  #lullTimer;
  #edits = 0;
  #answeredEdits = 0;
  #move; // the last one, until it is released

  constructor(model, isAlive) {
    this.#model = model;
    this.#isAlive = isAlive;
    model.on("msg:custom", (reply, buffers) => this.#receive(reply, buffers));
  }

  tell(message, buffers) {
    if (this.#isAlive()) this.#model.send(message, undefined, buffers);
  }

  // Resolves to the answer's fields, and its `buffers`.
  ask(message) {
    return new Promise((resolve) => this.#request(message, resolve));
  }

  #request(message, resolve) {
    const id = randomId();
    if (!this.#waiting.size) this.#watch(PATIENCE);
    this.#waiting.set(id, { message, resolve });
    this.tell({ ...message, id });
  }

  // A silent kernel may be busy, or a message may be lost. The answer to a ping will tell which.
  #watch(patience) {
    clearTimeout(this.#watchTimer);
    this.#watchTimer = setTimeout(() => {
      if (!this.#waiting.size) return;
      this.ask({ kind: "ping" });
      this.#watch(Math.min(2 * patience, 60_000));
    }, patience);
  }

  // The kernel answers in order, so a request that a later one overtakes was lost.
  #receive({ id, answer }, buffers) {
    if (!this.#waiting.has(id)) return; // another window has asked
    for (const [each, { message, resolve }] of [...this.#waiting]) {
      this.#waiting.delete(each);
      if (each === id) return resolve({ ...answer, buffers });
      if (message.kind === "ping") resolve({});
      else this.#request(message, resolve);
    }
  }

  // Notes that the user may have changed something.
  edited() {
    this.release();
    this.#count();
  }

  #count() {
    this.#edits += 1;
    clearTimeout(this.#lullTimer);
    this.#lullTimer = setTimeout(() => this.settled(), LULL);
  }

  // An edit is never sent twice, since it may be only its answer that was lost.
  edit(message, buffers) {
    this.edited();
    this.tell(message, buffers);
  }

  // Call it before ipywidgets sends the move.
  slide(slider, position) {
    if (this.#move?.slider !== slider) {
      this.release();
      this.tell({ kind: "grab", slider });
    }
    this.#move = { kind: "release", slider, position };
    this.#count();
  }

  drag(message) {
    if (this.#move?.gesture !== message.gesture) this.release();
    this.#move = { kind: "drag", ...message };
    this.#model.set("drag", this.#move);
    this.#model.save_changes();
    this.#count();
  }

  // ipywidgets holds back a move until the one before is answered. This sends it now, so that no edit overtakes it.
  release() {
    if (this.#move) this.tell(this.#move);
    this.#move = null;
  }

  // Resolves once the page has the kernel's answer to every edit so far. With none open, it needs no kernel.
  async settled() {
    const edits = this.#edits;
    if (this.#answeredEdits === edits || !this.#isAlive()) return;
    await this.ask({ kind: "ping" }); // by now, ipywidgets has sent what it held back
    await this.ask({ kind: "ping" }); // and by now, that is answered
    this.#answeredEdits = edits;
  }

  close() {
    clearTimeout(this.#watchTimer);
    clearTimeout(this.#lullTimer);
  }
}
