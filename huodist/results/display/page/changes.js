// The cards' charts and the grid. Both draw a pattern as one span for each segment.

const PAGE = 40; // rows of the grid
const LABELS = 27; // above it
const NAMED = 8; // segments, up to which a chart names each

const percent = (rate) => `${(100 * rate).toLocaleString("en", { maximumSignificantDigits: 2 })}%`;
const number = (count) => count.toLocaleString("en");

function holding(tag, className, children) {
  const parent = element(tag, "", className);
  parent.append(...children);
  return parent;
}

function spans(pattern) {
  return pattern.supports.map((support, at) => {
    const span = element("span", "", pattern.marked.includes(at) ? "marked" : "");
    const rate = support / data.sizes[at];
    span.style.setProperty("--height", `${Math.min(100 * (rate / pattern.top) || 0, 100)}%`);
    if (support !== null) {
      span.title = `${data.labels[at]}: ${percent(rate)}, in ${number(support)} of ${number(data.sizes[at])} baskets`;
    }
    return span;
  });
}

for (const chart of document.querySelectorAll(".chart")) {
  const pattern = data.patterns[chart.dataset.line];
  const named = data.labels.length <= (data.in_time ? NAMED / 2 : NAMED);
  const labels = named ? data.labels : [data.labels[0], data.labels.at(-1)];
  chart.append(
    element("p", pattern.supports.some(Boolean) ? `${percent(pattern.top)} of baskets` : "In no basket"),
    holding("div", "bars", spans(pattern)),
    holding("p", named ? "names" : "", labels.map((label) => element("span", label))),
  );
}

function gridRow(className, cells, role) {
  const row = holding("div", className, cells);
  row.role = "row";
  cells.forEach((cell) => (cell.role = role));
  return row;
}

function heading() {
  const step = Math.ceil(data.labels.length / (data.in_time ? LABELS : Infinity)) || 1;
  const labels = data.labels.map((label, at) => element("span", at % step ? "" : label.slice(0, 24)));
  const cells = [element("div", "Items"), element("div", "Verdict"), holding("div", "cells", labels)];
  return gridRow("heading", cells, "columnheader");
}

function patternRow(pattern) {
  const title = holding("div", "title", [...pattern.items.map((item) => element("bdi", item)), element("small", pattern.story)]);
  const verdict = element("div", `${pattern.verdict} ${pattern.change}`, "verdict");
  return gridRow(pattern.verdict, [title, verdict, holding("div", "cells", spans(pattern))], "cell");
}

const filters = document.getElementById("filters");
const more = document.getElementById("more");
let shown = PAGE;

function drawGrid() {
  const words = filters.search.value.toLowerCase().split(/\s+/);
  const wanted = data.patterns.filter((pattern) => {
    const text = `${pattern.items.join(" ")} ${pattern.ids}`.toLowerCase();
    const fits = ["", pattern.verdict].includes(filters.verdict.value) && pattern.items.length >= filters.least.value;
    return fits && words.every((word) => text.includes(word));
  });
  document.getElementById("grid").replaceChildren(heading(), ...wanted.slice(0, shown).map(patternRow));
  document.getElementById("count").textContent = `${Math.min(shown, wanted.length)} of ${number(wanted.length)} shown`;
  more.hidden = shown >= wanted.length;
}

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  shown = PAGE;
  drawGrid();
});
more.addEventListener("click", () => {
  shown += 2 * PAGE;
  drawGrid();
});
drawGrid();
