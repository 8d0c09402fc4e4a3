// The curves as bare lines, where the plot will have them. They stand in while plotly.js loads, which takes a second
// beside the kernel and much longer far from it.

function sketch({ data, layout }) {
  const { l, r, t, b } = layout.margin;
  const share = (value, [low, high]) => (value - low) / (high - low);
  const lines = data
    .map(unpacked)
    .filter((trace) => trace.line)
    .map(({ x, y, yaxis, line }) => {
      const {
        range,
        domain: [bottom, top],
        type,
      } = layout[yaxis.replace("y", "yaxis")];
      const height = (value) => share(type === "log" ? Math.log10(Math.max(value, 1e-300)) : value, range);
      const points = Array.from(
        x,
        (each, at) => `${share(each, layout.xaxis.range)},${1 - bottom - (top - bottom) * height(y[at])}`,
      );
      return `<polyline points="${points.join(" ")}" stroke="${line.color}" stroke-width="${line.width}"/>`;
    });
  const box = `left: ${l}px; top: ${t}px; width: calc(100% - ${l + r}px); height: calc(100% - ${t + b}px)`;
  return `<svg viewBox="0 0 1 1" preserveAspectRatio="none" style="${box}">${lines.join("")}</svg>`;
}
