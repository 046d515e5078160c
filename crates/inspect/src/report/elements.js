// Makes elements and formats figures. Text from the model only ever becomes text nodes, never markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), ...children);
const note = (text) => html("p", {}, text);
const link = (text, click) => html("button", { class: "link", click }, text);

function table(headings, items, cells) {
  const MAX_ROWS = 500;
  const row = (tag, contents) => html("tr", {}, contents.map((content) => html(tag, {}, content)));
  const rows = items.slice(0, MAX_ROWS).map((item) => row("td", cells(item)));
  const more = items.length > MAX_ROWS && note(`and ${items.length - MAX_ROWS} more`);
  return html("div", { class: "scrolls" }, html("table", {}, row("th", headings), rows), more);
}

// A figure beside a bar that shows its share of `whole`.
const meter = (value, whole, unit) =>
  html("div", { class: "meter" }, unit(value), html("i", { style: `width: ${(100 * value) / (whole || 1)}%` }));

function scaled(count, units) {
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1)) / 3), units.length - 1);
  return Number((count / 1000 ** power).toPrecision(3)) + units[power];
}

const bytes = (count) => scaled(count, [" B", " kB", " MB", " GB", " TB"]);
const amount = (count) => scaled(count, ["", " k", " M", " G", " T"]);
const decibels = (ratio) => (ratio === null ? "exact" : `${ratio.toFixed(1)} dB`);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const typeOf = ({ dtype, shape }) => `${dtype}[${shape?.map((size) => size ?? "?").join(",") ?? "*"}]`;

function gridOf({ quantization: grid }) {
  if (!grid) return "";
  return grid.scales > 1 ? `${grid.scales} scales` : `scale ${grid.scale}, zero point ${grid.zero_point}`;
}
