// The picture of the graph, with its overview, search and details.

// A larger subgraph is drawn a stretch at a time.
const MAX_DRAWN = 2000;
const MOVING = /RESHAPE|SQUEEZE|EXPAND|TRANSPOSE$|SLICE|CONCAT|PACK|SPLIT|PAD|GATHER|SHAPE|TILE|CAST|QUANTIZE|FILL|_TO/;

function roleOf(layer) {
  if (layer.calls.length) return "control";
  if (layer.multiply_adds) return "heavy";
  return MOVING.test(layer.operator) ? "moving" : "light";
}

// The inputs, the layers from `start` on and the outputs of `subgraph`, each with the nodes that it reads.
function nodesOf(subgraph, start) {
  const writers = new Map();
  const node = (title, reads, writes, layer) => {
    const parents = [...new Set(reads.map((tensor) => writers.get(tensor)).filter(Boolean))];
    const made = { title, reads, writes, layer, parents, tensor: subgraph.tensors[writes[0] ?? reads[0]] };
    for (const tensor of writes) writers.set(tensor, made);
    return made;
  };
  const name = (tensor) => subgraph.tensors[tensor].name;
  return [
    ...subgraph.inputs.map((tensor) => node(name(tensor), [], [tensor])),
    ...subgraph.layers.slice(start, start + MAX_DRAWN).map((it) => node(it.operator, it.inputs, it.outputs, it)),
    ...subgraph.outputs.filter((tensor) => writers.has(tensor)).map((tensor) => node(name(tensor), [tensor], [])),
  ];
}

class GraphView {
  // `layers` are those of all `subgraphs`, each with the number of its `subgraph` and its `position` there.
  constructor(subgraphs, layers) {
    Object.assign(this, { subgraphs, layers, found: [], cursor: 0 });
    this.scene = svg("g");
    this.picture = svg("svg", { id: "picture", role: "img", "aria-label": "The graph" }, this.scene);
    this.overview = svg("svg", { id: "overview", preserveAspectRatio: "none" });
    this.details = html("div", { id: "details" });
    this.status = html("span", { id: "matches", "aria-live": "polite" });
    const stretches = subgraphs.flatMap(({ name, layers }, index) =>
      Array.from({ length: Math.ceil(layers.length / MAX_DRAWN) || 1 }, (_, part) => {
        const start = part * MAX_DRAWN;
        const range = layers.length > MAX_DRAWN ? `operators from ${start}` : `${layers.length} operators`;
        return html("option", { value: `${index} ${start}` }, `${index}: ${name} (${range})`);
      }),
    );
    const change = () => this.draw(...this.chooser.value.split(" ").map(Number));
    this.chooser = html("select", { "aria-label": "Subgraph", change }, stretches);
    const search = html("input", {
      id: "search",
      type: "search",
      placeholder: "Find a name or operator",
      input: () => this.search(search.value),
      keydown: (event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1),
    });
    const button = (text, click) => html("button", { click }, text);
    const buttons = [button("−", () => this.zoom(1 / 1.4)), button("+", () => this.zoom(1.4)), button("Fit", () => this.fit())];
    this.elements = [
      html("div", { class: "tools" }, stretches.length > 1 && this.chooser, buttons, search, this.status),
      html("div", { class: "viewer" }, this.picture, this.overview, this.details),
    ];
    this.listen();
  }

  listen() {
    const { picture, overview } = this;
    picture.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (buttons) this.look(this.x - movementX / this.scale, this.y - movementY / this.scale);
    });
    picture.addEventListener("wheel", (event) => {
      event.preventDefault();
      if (event.ctrlKey || event.metaKey) {
        const { left, top, width, height } = picture.getBoundingClientRect();
        const factor = Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 100);
        this.zoom(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
      } else this.look(this.x + event.deltaX / this.scale, this.y + event.deltaY / this.scale);
    });
    const jump = ({ buttons, clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(overview.getScreenCTM().inverse());
      if (buttons) this.look(x, y);
    };
    overview.addEventListener("pointerdown", jump);
    overview.addEventListener("pointermove", jump);
    addEventListener("resize", () => this.look(this.x, this.y));
  }

  draw(index, start = 0) {
    this.chooser.value = this.drawn = `${index} ${start}`;
    this.subgraph = this.subgraphs[index];
    this.nodes = nodesOf(this.subgraph, start);
    this.edges = layOut(this.nodes);
    for (const edge of this.edges) edge.element = svg("path", { class: "edge", d: pathOf(edge) });
    for (const node of this.nodes) node.element = this.box(node);
    this.scene.replaceChildren(svg("g", {}, [...this.edges, ...this.nodes].map(({ element }) => element)));

    const left = -greatest(this.nodes.map(({ x }) => -x)) - NODE.width;
    const width = greatest(this.nodes.map(({ x }) => x)) + NODE.width - left;
    const height = greatest(this.nodes.map(({ y }) => y)) + 2 * NODE.height;
    this.bounds = { left, top: -NODE.height, width, height };
    this.overview.setAttribute("viewBox", `${left} ${-NODE.height} ${width} ${height}`);
    this.details.replaceChildren(
      html("h3", {}, "Click an operator for its details"),
      note("Drag or scroll to move, and hold Ctrl while scrolling to zoom. The strip on the left shows the whole graph."),
      note("Blue operators do multiply-adds, green ones other arithmetic, grey ones move data, and purple ones run subgraphs."),
      note("A dashed outline marks a layer that is left in float, or that misses the target."),
    );
    this.mark();
    const { clientWidth, clientHeight } = this.picture;
    this.scale = Math.min(1, Math.max(0.75, Math.min(clientWidth / width, clientHeight / height)));
    const x = width * this.scale <= clientWidth ? left + width / 2 : (this.nodes.find(({ row }) => row === 0)?.x ?? 0);
    this.look(x, Math.min(height, clientHeight / this.scale) / 2 - NODE.height);
  }

  box(node) {
    const { layer, title, tensor, x, y } = node;
    const clipped = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
    const classes = `node ${layer ? roleOf(layer) : "port"} ${layer?.is_left_in_float || layer?.miss ? "flagged" : ""}`;
    return svg(
      "g",
      { class: classes, transform: `translate(${x} ${y})`, click: () => this.select(node) },
      svg("title", {}, layer?.name ?? title),
      svg("rect", { x: -NODE.width / 2, y: -NODE.height / 2, ...NODE, rx: 5 }),
      svg("text", { y: -3 }, clipped(title, 20)),
      svg("text", { y: 12 }, tensor && clipped(typeOf(tensor), 27)),
    );
  }

  // Marks what the search found, in the picture and in the overview.
  mark() {
    const found = new Set(this.found);
    for (const { element, layer } of this.nodes) element.classList.toggle("found", found.has(layer));
    const dots = (nodes) => nodes.map(({ x, y }) => `M${x} ${y}h1`).join("");
    this.frame = svg("rect");
    const hits = svg("path", { class: "found", d: dots(this.nodes.filter(({ layer }) => found.has(layer))) });
    this.overview.replaceChildren(svg("path", { d: dots(this.nodes) }), hits, this.frame);
  }

  // Puts a point of the graph in the middle of the picture.
  look(x, y) {
    const { bounds, scale } = this;
    this.x = Math.max(bounds.left, Math.min(x, bounds.left + bounds.width));
    this.y = Math.max(bounds.top, Math.min(y, bounds.top + bounds.height));
    const [width, height] = [this.picture.clientWidth / scale, this.picture.clientHeight / scale];
    const seen = { x: this.x - width / 2, y: this.y - height / 2, width, height };
    this.scene.setAttribute("transform", `scale(${scale}) translate(${-seen.x} ${-seen.y})`);
    filled(this.frame, seen, []);
  }

  // Zooms around a point that is so many pixels from the middle.
  zoom(factor, dx = 0, dy = 0) {
    const before = this.scale;
    this.scale = Math.max(Math.min(this.wholeScale(), 0.5), Math.min(before * factor, 3));
    const shift = 1 / before - 1 / this.scale;
    this.look(this.x + dx * shift, this.y + dy * shift);
  }

  wholeScale() {
    return Math.min(1, this.picture.clientWidth / this.bounds.width, this.picture.clientHeight / this.bounds.height);
  }

  fit() {
    const { left, top, width, height } = this.bounds;
    this.scale = this.wholeScale();
    this.look(left + width / 2, top + height / 2);
  }

  search(text) {
    const wanted = text.trim().toLowerCase();
    this.found = this.layers.filter((it) => wanted && `${it.operator} ${it.name}`.toLowerCase().includes(wanted));
    this.cursor = 0;
    this.status.textContent = wanted && "no match";
    this.mark();
    this.look(this.x, this.y);
    this.step(0);
  }

  step(by) {
    if (!this.found.length) return;
    this.cursor = (this.cursor + by + this.found.length) % this.found.length;
    this.status.textContent = `${this.cursor + 1} of ${this.found.length}`;
    this.show(this.found[this.cursor]);
  }

  // Brings `layer` into view, and selects it.
  show(layer) {
    const start = layer.position - (layer.position % MAX_DRAWN);
    if (this.drawn !== `${layer.subgraph} ${start}`) this.draw(layer.subgraph, start);
    this.visit(this.nodes.find((node) => node.layer === layer));
    this.picture.scrollIntoView({ block: "nearest" });
  }

  visit(node) {
    this.scale = Math.max(this.scale, 0.75);
    this.look(node.x, node.y);
    this.select(node);
  }

  select(node) {
    for (const other of this.nodes) other.element.classList.toggle("selected", other === node);
    for (const { element, from, to } of this.edges) element.classList.toggle("selected", from === node || to === node);
    const { layer, title, reads, writes } = node;
    const part = (heading, contents) => (contents.length ? [html("h3", {}, heading), ...contents] : []);
    const tensorNote = (index) => {
      const tensor = this.subgraph.tensors[index];
      const writer = node.parents.find((parent) => parent.writes.includes(index));
      const facts = [typeOf(tensor), tensor.stored_bytes && bytes(tensor.stored_bytes), gridOf(tensor)];
      const name = writer ? link(tensor.name, () => this.visit(writer)) : tensor.name;
      return html("p", {}, name, `\n${facts.filter(Boolean).join(", ")}`);
    };
    const readers = this.edges.filter(({ from }) => from === node);
    const callee = (index) => note(link(`${index}: ${this.subgraphs[index].name}`, () => this.draw(index)));
    const contents = [
      html("h3", {}, title),
      layer && factsOf(layer).map(note),
      part("Runs", (layer?.calls ?? []).map(callee)),
      part("Reads", reads.map(tensorNote)),
      part("Writes", writes.map(tensorNote)),
      part("Read by", readers.map(({ to }) => note(link(to.title, () => this.visit(to))))),
      part("Options", layer?.options ? [note(layer.options.replaceAll(/, (?=\w+:)/g, "\n"))] : []),
    ];
    this.details.replaceChildren(html("div", {}, ...contents));
  }
}

function factsOf(layer) {
  return [
    layer.name,
    layer.precision + (layer.is_left_in_float ? ", left in float" : ""),
    layer.miss,
    layer.constant_bytes && `${bytes(layer.constant_bytes)} of constants`,
    layer.multiply_adds && `${amount(layer.multiply_adds)} multiply-adds`,
    `${bytes(layer.live_bytes)} of activations live`,
  ].filter(Boolean);
}
