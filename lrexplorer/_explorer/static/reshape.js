// Moves what Plotly has drawn to where a later picture has it, in far less time than Plotly needs to draw anew.

const TICK_ROOM = { x: 44, y: 14 }; // the pixels that a tick's label needs
const OUT_OF_SIGHT = -1e4;

const axisNames = (layout) => Object.keys(layout).filter((name) => /^[xy]axis/.test(name));

function reshape(plot, { data, layout }) {
  for (const name of axisNames(layout)) rescale(plot, plot._fullLayout[name], layout[name].range);
  data.forEach((trace, index) => reshapeLine(plot, trace, index));
  layout.shapes.forEach((_, index) => reshapeBand(plot, layout, index));
}

// Gives an axis another range, and slides the ticks and grid lines that it has to their new places.
function rescale(plot, axis, range) {
  if (String(axis.range) === String(range)) return;
  axis.range = [...range];
  axis.setScale();
  const id = axis._id;
  for (const selector of [`.${id}tick text`, `.${id}grid`, `.${id}zl`]) {
    let taken = Infinity;
    for (const mark of plot.querySelectorAll(selector)) {
      const pixel = axis.l2p(mark.__data__.x);
      const fits = pixel > -1 && pixel < axis._length + 1 && Math.abs(pixel - taken) >= TICK_ROOM[id[0]];
      if (fits) taken = pixel;
      const place = fits ? axis._offset + pixel : OUT_OF_SIGHT;
      mark.setAttribute("transform", id === "x" ? `translate(${place},0)` : `translate(0,${place})`);
    }
  }
}

function reshapeLine(plot, { x, y, yaxis: id }, index) {
  const { xaxis, [id.replace("y", "yaxis")]: yaxis } = plot._fullLayout;
  const pixel = (axis, value) => Math.max(-1e5, Math.min(axis.c2p(value, true), 1e5));
  const points = Array.from(x, (each, at) => `${pixel(xaxis, each)},${pixel(yaxis, y[at])}`);
  plot.querySelector(`.trace${plot._fullData[index].uid} .js-line`)?.setAttribute("d", `M${points.join("L")}`);
}

function reshapeBand(plot, layout, index) {
  const size = plot._fullLayout._size;
  const edges = ({ shapes, xaxis }) => {
    const [low, high] = xaxis.range;
    return [shapes[index].x0, shapes[index].x1].map((x) => size.l + (size.w * (x - low)) / (high - low));
  };
  const [left, right] = edges(layout);
  const [drawnLeft, drawnRight] = edges(plot.layout);
  const band = plot.querySelector(`.shape-group[data-index="${index}"]`);
  band?.querySelector("path").setAttribute("d", `M${left},${size.t}H${right}v${size.h}H${left}Z`);
  band
    ?.querySelector(".shape-label")
    ?.setAttribute("transform", `translate(${(left + right - drawnLeft - drawnRight) / 2})`);
}
