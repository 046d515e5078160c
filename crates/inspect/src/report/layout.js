// Lays a graph out in rows, so that every edge points down.

const NODE = { width: 168, height: 38 };
const ROW_PITCH = 62;
const GAP = 16;

// Gives each of `nodes`, which stand after their `parents`, an `x` and a `y`. Returns the edges with their points.
function layOut(nodes) {
  assignRows(nodes);
  const { rows, edges } = threadEdges(nodes);
  for (const side of ["above", "below", "above", "below", "above"]) {
    for (const row of side === "above" ? rows : rows.toReversed()) place(row, side);
  }
  return edges;
}

function assignRows(nodes) {
  for (const node of nodes) node.row = greatest(node.parents.map((parent) => parent.row + 1));
  // What has slack, such as unpacked weights, sinks to just above its first reader.
  const limits = new Map();
  for (const node of nodes.toReversed()) {
    if (limits.has(node) && node.parents.length === 0) node.row = limits.get(node);
    for (const parent of node.parents) limits.set(parent, Math.min(limits.get(parent) ?? Infinity, node.row - 1));
  }
}

// A long edge gets a slot in each row that it crosses. All edges from one node share them.
function threadEdges(nodes) {
  const rows = Array.from({ length: greatest(nodes.map((node) => node.row + 1)) }, () => []);
  const add = (slot, row, width) => {
    rows[row].push(Object.assign(slot, { x: 0, y: row * ROW_PITCH, width, above: [], below: [] }));
    return slot;
  };
  const join = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
    return lower;
  };
  const lanes = new Map(nodes.map((node) => [node, [add(node, node.row, NODE.width)]]));
  const edges = nodes.flatMap((to) =>
    to.parents.map((from) => {
      const lane = lanes.get(from);
      while (from.row + lane.length < to.row) lane.push(join(lane.at(-1), add({}, from.row + lane.length, 0)));
      const points = lane.slice(0, to.row - from.row);
      return { from, to, points: [...points, join(points.at(-1), to)] };
    }),
  );
  return { rows, edges };
}

// Moves each slot as near to its neighbours on one side as the others in its row allow.
function place(row, side) {
  for (const slot of row) {
    const neighbours = slot[side];
    slot.wish = neighbours.length ? neighbours.reduce((sum, { x }) => sum + x, 0) / neighbours.length : slot.x;
  }
  row.sort((a, b) => a.wish - b.wish);
  // Slots that would overlap merge into a block, which stands where its members want it on average.
  const blocks = [];
  let offset = 0;
  for (const slot of row) {
    slot.offset = offset + slot.width / 2;
    offset += slot.width + GAP;
    const block = { sum: slot.wish - slot.offset, count: 1 };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).count > block.sum / block.count) {
      const { sum, count } = blocks.pop();
      block.sum += sum;
      block.count += count;
    }
    blocks.push(block);
  }
  const shifts = blocks.flatMap(({ sum, count }) => Array(count).fill(sum / count));
  row.forEach((slot, at) => (slot.x = shifts[at] + slot.offset));
}

function pathOf({ points }) {
  const half = NODE.height / 2;
  const steps = points.slice(1).map(({ x, y }, at) => {
    const middle = y - ROW_PITCH / 2;
    return `C${points[at].x} ${middle} ${x} ${middle} ${x} ${y - half}v${at + 2 < points.length ? NODE.height : 0}`;
  });
  return `M${points[0].x} ${points[0].y + half}${steps.join("")}`;
}
