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
  #moves = 0;
  #answeredMoves = 0;
  #flush = { moves: 0, done: Promise.resolve() };

  constructor(model, isAlive) {
    this.#model = model;
    this.#isAlive = isAlive;
    model.on("msg:custom", (reply, buffers) => this.#receive(reply, buffers));
  }

  tell(message, buffers) {
    if (this.#isAlive()) this.#model.send(message, undefined, buffers);
  }

  drag(message) {
    this.#model.set("drag", { kind: "drag", ...message });
    this.#model.save_changes();
    this.moved();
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
    this.#edits += 1;
    clearTimeout(this.#lullTimer);
    this.#lullTimer = setTimeout(() => this.settled(), LULL);
  }

  // The same for a slider or a handle. ipywidgets holds back its last move until the one before is answered.
  moved() {
    this.#moves += 1;
    this.edited();
  }

  get holdsMoves() {
    return this.#answeredMoves < this.#moves;
  }

  // Resolves once every move so far is answered. Callers share one promise, so they go on in the order of their calls.
  flushed() {
    if (this.#flush.moves < this.#moves) this.#flush = { moves: this.#moves, done: this.#catchUp() };
    return this.#flush.done;
  }

  // Resolves once the page has the kernel's answer to every edit so far. With none open, it needs no kernel.
  async settled() {
    if (!this.#isAlive()) return;
    await this.flushed(); // an edit that waited for the moves is sent before this goes on
    if (this.#answeredEdits < this.#edits) await this.#catchUp();
  }

  async #catchUp() {
    const [moves, edits] = [this.#moves, this.#edits];
    await this.ask({ kind: "ping" }); // by now, ipywidgets has sent what it held back
    await this.ask({ kind: "ping" }); // and by now, that is answered
    [this.#answeredMoves, this.#answeredEdits] = [moves, edits];
  }

  // An edit is never sent twice, since it may be only its answer that was lost.
  async edit(message, buffers) {
    this.edited();
    await this.flushed();
    this.tell(message, buffers);
    this.edited();
  }

  close() {
    clearTimeout(this.#watchTimer);
    clearTimeout(this.#lullTimer);
  }
}
