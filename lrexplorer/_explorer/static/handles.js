// The points on the curve that the pointer and the arrow keys move.

const ARROWS = { ArrowLeft: [-6, 0], ArrowRight: [6, 0], ArrowUp: [0, -6], ArrowDown: [0, 6] }; // pixels
const JITTER = 2; // pixels that are no move
const WOBBLE = 8; // pixels that are no move either, across the direction of a drag

const isMove = (pixels, across) => Math.abs(pixels) > (Math.abs(across) > Math.abs(pixels) ? WOBBLE : JITTER);

// From pixels to values, as an axis stands now.
function reader(axis) {
  const first = axis.p2l(0);
  const slope = (axis.p2l(axis._length) - first) / axis._length;
  const isLog = axis.type === "log";
  return (pixel) => (isLog ? 10 ** (first + slope * pixel) : first + slope * pixel);
}

class Handles {
  #plot;
  #kernel;
  #marks = [];
  #buttons = [];

  constructor(plot, kernel) {
    this.#plot = plot;
    this.#kernel = kernel;
  }

  place(marks) {
    this.#marks = marks;
    while (this.#buttons.length < marks.length) this.#buttons.push(this.#create(this.#buttons.length));
    this.#buttons.forEach((button, index) => {
      const mark = marks[index];
      button.hidden = !mark;
      if (!mark) return;
      const { xaxis, yaxis, left, top } = this.#locate(mark);
      const inside = left > -1 && left < xaxis._length + 1 && top > -1 && top < yaxis._length + 1;
      button.hidden = !inside && button !== document.activeElement;
      const x = Math.min(Math.max(left, 0), xaxis._length + 6);
      const y = Math.min(Math.max(top, -12), yaxis._length);
      button.style.translate = `${xaxis._offset + x}px ${yaxis._offset + y}px`;
      button.dataset.moves = mark.moves;
      button.title = button.ariaLabel = `Drag, or use the arrow keys: ${mark.name}`;
    });
  }

  #locate(mark) {
    const [xaxis, yaxis] = [this.#plot.axis("xaxis"), this.#plot.axis(mark.axis)];
    const top = yaxis.type === "log" && mark.y <= 0 ? yaxis._length : yaxis.d2p(mark.y);
    return { xaxis, yaxis, left: xaxis.d2p(mark.x), top };
  }

  // Begins a gesture. The function that it returns holds the handle some pixels from where it is now.
  #grab(index) {
    const mark = this.#marks[index];
    const { xaxis, yaxis, left, top } = this.#locate(mark);
    const [readX, readY] = [reader(xaxis), reader(yaxis)];
    const gesture = Math.random();
    return (dx, dy) =>
      this.#kernel.drag({
        gesture,
        handle: mark.id,
        x: dx ? readX(left + dx) : null,
        y: dy ? readY(top + dy) : null,
        grain: Math.abs(readY(top + dy - 2) - readY(top + dy)),
      });
  }

  #create(index) {
    const button = this.#plot.holder.appendChild(document.createElement("button"));
    button.className = "lrx-handle";
    let keyed; // a row of key presses is one gesture, so that Right and then Left returns
    button.onblur = () => (keyed = null);
    button.onpointerdown = (start) => {
      if (start.button !== 0) return;
      keyed = null;
      const hold = this.#grab(index);
      this.#plot.freezeAxes();
      button.setPointerCapture(start.pointerId);
      button.onpointermove = ({ clientX, clientY }) => {
        const [dx, dy] = [clientX - start.clientX, clientY - start.clientY];
        hold(isMove(dx, dy) ? dx : 0, isMove(dy, dx) ? dy : 0);
      };
    };
    button.onlostpointercapture = () => {
      button.onpointermove = null;
      this.#plot.releaseAxes();
    };
    button.onkeydown = (event) => {
      const arrow = ARROWS[event.key];
      if (!arrow) return void (keyed = null);
      event.preventDefault();
      keyed ??= { hold: this.#grab(index), dx: 0, dy: 0 };
      keyed.dx += arrow[0];
      keyed.dy += arrow[1];
      keyed.hold(keyed.dx, keyed.dy);
    };
    return button;
  }
}
