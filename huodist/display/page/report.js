// Users' text enters the page only through textContent.
"use strict";

const PAGE = 25;
const data = JSON.parse(document.getElementById("data").textContent);
const filters = document.getElementById("filters");
const more = document.getElementById("more");
const sorters = [...document.querySelectorAll("th button")];
let rows = data.rows;
let limit = PAGE;

for (const row of rows) {
  row.items = row.sides.flat();
  row.words = row.items.map((item) => `${data.labels[item]} ${data.ids[item]}`).join(" ").toLowerCase();
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function rowElement(row) {
  const title = element("td", "", "title");
  if (row.segment !== null) title.append(element("span", row.segment, "segment"));
  row.sides.forEach((side, place) => {
    if (place) title.append(element("span", "→", "arrow"));
    for (const item of side) {
      title.append(Object.assign(element("bdi", data.labels[item]), { title: data.ids[item] }));
    }
  });
  const line = element("tr");
  line.append(title, ...row.texts.map((text) => element("td", text)));
  return line;
}

function passing() {
  const given = new FormData(filters);
  const words = given.get("search").toLowerCase().split(/\s+/);
  const segment = filters.querySelector("select")?.selectedIndex ? given.get("segment") : null;
  const floors = data.measures.map((measure) => Number(given.get(measure)) || null);
  return rows.filter(
    (row) =>
      words.every((word) => row.words.includes(word)) &&
      (segment === null || row.segment === segment) &&
      row.items.length >= Number(given.get("length")) &&
      floors.every((floor, column) => floor === null || row.values[column] >= floor),
  );
}

function drawTable() {
  const found = passing();
  const shown = found.slice(0, limit);
  document.querySelector("tbody").replaceChildren(...shown.map(rowElement));
  document.getElementById("count").textContent = found.length
    ? `Showing ${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}.`
    : "Nothing matches.";
  more.hidden = found.length <= limit;
}

function sortBy(column) {
  const heading = sorters[column].parentElement;
  const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
  for (const sorter of sorters) sorter.parentElement.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const key = (row) => (row.values[column] === null ? Infinity : sign * row.values[column]);
  rows = [...data.rows].sort((one, other) => key(one) - key(other));
  drawTable();
}

sorters.forEach((sorter, column) => sorter.addEventListener("click", () => sortBy(column)));
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  limit = PAGE;
  drawTable();
});
more.addEventListener("click", () => {
  limit += 4 * PAGE;
  drawTable();
});

const grid = data.figures.companions;
if (grid && matchMedia("(max-width: 700px)").matches) {
  grid.layout.yaxis.ticktext = grid.layout.meta.short_labels;
  grid.layout.font.size = 8;
  grid.layout.height = 48 + 16 * grid.data[0].z.length;
  Object.assign(grid.data[0], { showscale: false, xgap: 1, ygap: 1 });
}

drawTable();
for (const [name, figure] of Object.entries(data.figures)) {
  Plotly.newPlot(name, figure.data, figure.layout, { responsive: true, displayModeBar: false });
}
