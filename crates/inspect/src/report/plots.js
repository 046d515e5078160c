// Plots of one figure for each layer, in the order in which the layers run.

const PLOT = { width: 1240, height: 200, left: 64, top: 12, bottom: 176 };

// Axes for `count` layers and values from `low` to `high`. `marks` gets the functions that give positions.
function plot(count, low, high, unit, marks) {
  const rough = (high - low || 1) / 4;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const tick = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= rough);
  const [first, last] = [Math.floor(low / tick), Math.floor(high / tick) + 1];
  const pitch = (PLOT.width - PLOT.left) / count;
  const x = (at) => PLOT.left + (at + 0.5) * pitch;
  const y = (value) => PLOT.bottom - ((value / tick - first) / (last - first)) * (PLOT.bottom - PLOT.top);
  const rule = (value, kind = "") => svg("line", { class: kind, x1: PLOT.left, x2: PLOT.width, y1: y(value), y2: y(value) });
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => (first + at) * tick);
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${PLOT.width} ${PLOT.height}` },
    ticks.map((value) => [rule(value), label(unit(value), PLOT.left - 8, y(value) + 4, "end")]),
    label("first layer", PLOT.left, PLOT.height - 6, "start"),
    label("last layer", PLOT.width, PLOT.height - 6, "end"),
    marks({ x, y, pitch, rule }),
  );
}

// A bar for each layer. Where there are more layers than pixels, the greatest of each run stands for it.
function barPlot(layers, figure, unit, choose) {
  const run = Math.ceil(layers.length / PLOT.width);
  const shown = Array.from({ length: Math.ceil(layers.length / run) }, (_, at) =>
    layers.slice(at * run, (at + 1) * run).reduce((a, b) => (b[figure] > a[figure] ? b : a)),
  );
  return plot(shown.length, 0, greatest(shown.map((layer) => layer[figure])), unit, ({ x, y, pitch }) =>
    shown.map((layer, at) => {
      const [width, top] = [Math.min(Math.max(pitch * 0.8, 1.5), 48), y(layer[figure])];
      const bar = { x: x(at) - width / 2, y: top, width, height: y(0) - top, click: () => choose(layer) };
      return svg("rect", bar, svg("title", {}, `${layer.operator} ${layer.name}: ${unit(layer[figure])}`));
    }),
  );
}

// The signal-to-noise ratio of each layer that has any error, against the target.
function noisePlot({ layers, target_decibels: target }, choose) {
  const noisy = layers.filter((layer) => layer.decibels !== null);
  const ratios = [target, ...noisy.map((layer) => layer.decibels)];
  const low = -greatest(ratios.map((ratio) => -ratio));
  return plot(noisy.length, low, greatest(ratios), (ratio) => `${ratio} dB`, ({ x, y, pitch, rule }) => [
    rule(target, "target"),
    svg("polyline", { points: noisy.map((layer, at) => `${x(at)},${y(layer.decibels)}`).join(" ") }),
    noisy.map((layer, at) => {
      const dot = { cx: x(at), cy: y(layer.decibels), r: pitch > 8 ? 4 : 2.5, class: layer.decibels < target ? "low" : "" };
      const title = svg("title", {}, `${layer.name} (${layer.detail}): ${decibels(layer.decibels)}`);
      return svg("circle", { ...dot, click: () => choose(layer) }, title);
    }),
  ]);
}
