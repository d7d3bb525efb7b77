// Brings table.html to life, and returns the function that keeps only the rows with some items.
function setUpTable(table) {
  const PAGE = 25;
  const [filters, picked, count, more, download] = ["filters", "picked", "count", "more", "download"].map((id) =>
    document.getElementById(id),
  );
  const sorters = [...document.querySelectorAll("th button")];
  let rows = table.rows;
  let limit = PAGE;
  let wanted = [];

  for (const row of rows) {
    row.items = row.sides.flat();
    row.words = row.items.map((item) => `${table.labels[item]} ${table.ids[item]}`).join(" ").toLowerCase();
  }

  function rowElement(row) {
    const title = element("td", "", "title");
    if (row.segment !== null) title.append(element("span", `${table.segment_column}: ${row.segment}`, "segment"));
    row.sides.forEach((side, place) => {
      if (place) title.append(element("span", "→", "arrow"));
      for (const item of side) {
        const label = element("bdi", table.labels[item], wanted.includes(item) ? "wanted" : "");
        title.append(Object.assign(label, { title: table.ids[item] }));
      }
    });
    const line = element("tr");
    line.append(title);
    row.texts.forEach((text, at) => (line.appendChild(element("td", text)).dataset.title = table.columns[at].title));
    return line;
  }

  function passing() {
    const given = new FormData(filters);
    const words = given.get("search").toLowerCase().split(/\s+/);
    const segment = table.segments[filters.querySelector("select")?.selectedIndex - 1];
    const floors = table.columns.map((column) => Number(given.get(column.name)) || null);
    return rows.filter(
      (row) =>
        wanted.every((item) => row.items.includes(item)) &&
        words.every((word) => row.words.includes(word)) &&
        (segment === undefined || row.segment === segment) &&
        row.items.length >= Number(given.get("length")) &&
        floors.every((floor, column) => floor === null || row.values[column] >= floor),
    );
  }

  function draw(most = PAGE) {
    limit = most;
    const found = passing();
    document.querySelector("tbody").replaceChildren(...found.slice(0, limit).map(rowElement));
    const rowCount = `${found.length.toLocaleString("en")} ${found.length === 1 ? "row" : "rows"}`;
    count.textContent = found.length ? rowCount : "Nothing matches.";
    more.hidden = found.length <= limit;
    download.disabled = !found.length;
  }

  function sortBy(column) {
    const heading = sorters[column].parentElement;
    const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
    for (const sorter of sorters) sorter.parentElement.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const number = (value) => (typeof value === "string" ? Date.parse(value) : value);
    const key = (row) => (row.values[column] === null ? Infinity : sign * number(row.values[column]));
    rows = [...table.rows].sort((one, other) => key(one) - key(other));
    draw(limit);
  }

  // An apostrophe keeps text from being a formula, also where a spreadsheet splits the line at semicolons.
  function cell(value) {
    if (typeof value !== "string") return value >= 1e308 ? "inf" : (value ?? "");
    return `"${value.replace(/(^|;)(?=[\s"]*[=+\-@])/g, "$1'").replaceAll('"', '""')}"`;
  }

  function save() {
    const segmented = (value) => (table.segments.length ? [value] : []);
    const named = (ids) => (table.ids.some((id, item) => id !== table.labels[item]) ? ids : []);
    const header = [...table.sides, ...segmented(table.segment_column), ...table.columns.map(({ name }) => name)];
    const lines = passing().map((row) => [
      ...row.sides.map((side) => side.map((item) => table.labels[item]).join(" + ")),
      ...segmented(row.segment),
      ...row.values,
      ...named(row.sides.map((side) => side.map((item) => table.ids[item]).join(" + "))),
    ]);
    lines.unshift([...header, ...named(table.sides.map((side) => `${side}_ids`))]);
    const text = lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("");
    const file = new Blob(["\ufeff", text], { type: "text/csv" }); // the mark tells Excel that it is UTF-8
    Object.assign(element("a"), { href: URL.createObjectURL(file), download: table.file }).click();
  }

  function pick(items) {
    wanted = items;
    picked.hidden = !items.length;
    picked.textContent = `With ${items.map((item) => table.labels[item]).join(" + ")}`;
    draw();
    document.dispatchEvent(new CustomEvent("picked", { detail: items }));
    if (items.length) picked.parentElement.scrollIntoView({ behavior: "smooth", block: "nearest" });
  }

  sorters.forEach((sorter, column) => sorter.addEventListener("click", () => sortBy(column)));
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.addEventListener("input", () => draw());
  more.addEventListener("click", () => draw(limit + 4 * PAGE));
  picked.addEventListener("click", () => pick([]));
  download.addEventListener("click", save);
  draw();
  return pick;
}
