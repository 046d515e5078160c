// The sections of the page.

const inspection = JSON.parse(document.getElementById("inspection").textContent);
const { file, fit, obstacles, quantization_error: error, source_operators: sourceOperators } = inspection;
const layers = (file?.subgraphs ?? []).flatMap(({ layers }, subgraph) =>
  layers.map((layer, position) => Object.assign(layer, { subgraph, position })),
);
for (const { subgraph, position, reason } of fit?.misses ?? []) file.subgraphs[subgraph].layers[position].miss = reason;
const graph = file?.subgraphs.length ? new GraphView(file.subgraphs, layers) : null;
const layerLink = (layer) => link((layer.name || "(unnamed)") + (layer.subgraph ? ` (subgraph ${layer.subgraph})` : ""), () => graph.show(layer));

function figures() {
  const figure = (value, label) => html("div", { class: "figure" }, html("b", {}, value), label);
  const caveats = [
    obstacles.length && "These figures are of the file that keeps what can't be converted as Flex or custom operators.",
    file.has_open_sizes && "Open sizes count as 1.",
    file.subgraphs.length > 1 && "Multiply-adds are the default signature's, with each loop's body counted once.",
  ].filter(Boolean);
  const cards = [
    figure(bytes(file.bytes), "file size"),
    figure(`${layers.length}`, "operators"),
    figure(amount(file.multiply_adds), "multiply-adds"),
    figure(bytes(file.peak_activation_bytes), "peak activations"),
  ];
  return [html("div", { class: "figures" }, cards), caveats.length && note(caveats.join(" "))];
}

function obstacleSection() {
  const cells = ({ operator, place, cause, help }) => [operator, place, cause, help];
  return section("obstacles", "What stops its conversion", table(["Operator", "Where", "Cause", "Way out"], obstacles, cells));
}

function signatureSection() {
  const rows = inspection.signatures.flatMap(({ key, inputs, outputs }) => [
    ...inputs.map((tensor) => [key, "input", tensor]),
    ...outputs.map((tensor) => [key, "output", tensor]),
  ]);
  const cells = ([key, role, tensor]) => [key, role, tensor.name, typeOf(tensor), gridOf(tensor)];
  return section("signatures", "Signatures", table(["Signature", "", "Name", "Type", ""], rows, cells));
}

function sizeSection() {
  const ranked = layers.filter((layer) => layer.constant_bytes).sort((a, b) => b.constant_bytes - a.constant_bytes);
  const types = Object.entries(file.constant_bytes).sort((a, b) => b[1] - a[1]);
  const cells = (it) => [layerLink(it), it.operator, it.precision, meter(it.constant_bytes, ranked[0].constant_bytes, bytes)];
  return section(
    "size",
    "Size by layer",
    note(`Constants: ${types.map(([type, size]) => `${bytes(size)} ${type}`).join(", ")}. A shared one counts for its first reader.`),
    barPlot(layers.filter((it) => it.is_in_default || it.constant_bytes), "constant_bytes", bytes, (layer) => graph.show(layer)),
    table(["Layer", "Operator", "Precision", "Constants"], ranked, cells),
  );
}

function plotSection(id, title, figure, unit) {
  const shown = layers.filter((layer) => layer.is_in_default);
  return shown.some((layer) => layer[figure]) && section(id, title, barPlot(shown, figure, unit, (it) => graph.show(it)));
}

function errorSection() {
  const title = "Quantization error by layer";
  if (!error) return section("error", title, note("To measure it, convert the source model with --quantize and --calibration."));
  // The file keeps only the end of a long name.
  const choose = ({ name }) => {
    const layer = layers.find((it) => it.name === name) ?? layers.find((it) => name.endsWith(`/${it.name}`));
    if (layer) graph.show(layer);
  };
  const outputs = error.outputs.map((output) => `${output.name} of ${output.detail} ${decibels(output.decibels)}`).join(", ");
  const noisiest = error.layers.filter((it) => it.decibels !== null).sort((a, b) => a.decibels - b.decibels);
  return section(
    "error",
    title,
    note(`Signal to noise against the float model, with the error of all earlier layers: higher is better. The dashed line is the target. Outputs: ${outputs}.`),
    noisePlot(error, choose),
    table(["Layer", "Computes", "Signal to noise"], noisiest, (it) => [it.name, it.detail, decibels(it.decibels)]),
  );
}

function floatSection() {
  const left = layers.filter((layer) => layer.is_left_in_float);
  const cells = (it) => [layerLink(it), it.operator, it.precision, bytes(it.constant_bytes), amount(it.multiply_adds)];
  const headings = ["Layer", "Operator", "Precision", "Constants", "Multiply-adds"];
  return section("float", "Layers left in float", left.length ? table(headings, left, cells) : note("None."));
}

function targetSection() {
  const missing = layers.filter((layer) => layer.miss);
  const cells = (layer) => [layerLink(layer), layer.operator, layer.miss];
  return section(
    "target",
    `Operators that miss ${fit.runtime}`,
    missing.length ? table(["Layer", "Operator", "Why"], missing, cells) : note("None."),
    fit.arena_bytes !== null && note(`Arena: about ${bytes(fit.arena_bytes)}. Register: ${fit.registrations.join(", ")}.`),
  );
}

function operatorSection() {
  const share = (it, figure, unit) => meter(it[figure], greatest(file.operators.map((other) => other[figure])), unit);
  const cells = (it) => [it.operator, share(it, "count", String), share(it, "constant_bytes", bytes), share(it, "multiply_adds", amount)];
  return section("operators", "Operators", table(["Operator", "Count", "Constants", "Multiply-adds"], file.operators, cells));
}

function sourceSection() {
  const counts = Object.entries(sourceOperators).sort((a, b) => b[1] - a[1]);
  return counts.length && section("source", "Source operators", note(counts.map(([name, count]) => `${count} ${name}`).join(", ")));
}

document.title = `${inspection.model} · litemill`;
filled(document.body, {}, [
  html("h1", {}, inspection.model),
  file && figures(),
  obstacles.length && obstacleSection(),
  inspection.signatures.length && signatureSection(),
  graph && section("graph", "Graph", graph.elements),
  layers.some((layer) => layer.constant_bytes) && sizeSection(),
  (error || file?.is_quantized) && errorSection(),
  file?.is_quantized && floatSection(),
  fit && targetSection(),
  plotSection("work", "Multiply-adds by layer", "multiply_adds", amount),
  plotSection("memory", "Activation memory by layer", "live_bytes", bytes),
  layers.length && operatorSection(),
  sourceOperators && sourceSection(),
]);
graph?.draw(0);
