// Draws some rows of the table as a network: a dot for each row, linked to a label for each of its items.
// A click on either calls `pick` with its items. It needs layout.js.
function setUpNetwork(panel, table, chosen, pick) {
  let nodes = [];
  let wanted = [];
  let drawnWidth = 0;

  // Further rows of an item that has its share of dots would only make a tangle.
  function graph(mostItems, mostDots) {
    const labels = new Map();
    const dots = [];
    const node = (button, items) => ({ button, items, neighbours: [] });
    const support = table.columns.findIndex(({ name }) => name === "support");
    const commonest = Math.max(1, ...chosen.map(({ row }) => table.rows[row].values[support]));
    for (const { row: place, card } of chosen) {
      const row = table.rows[place];
      if (labels.size + row.items.filter((item) => !labels.has(item)).length > mostItems) continue;
      if (row.items.some((item) => labels.get(item)?.neighbours.length >= (card ? mostDots : 4))) continue;
      const dot = { ...node(element("button", card ?? "", card ? "dot card" : "dot"), row.items), row };
      const title = row.sides.map((side) => side.map((item) => table.labels[item]).join(" + ")).join(" → ");
      dot.button.title = [title, ...table.columns.map((column, at) => `${column.title}: ${row.texts[at]}`)].join("\n");
      dot.button.setAttribute("aria-label", title);
      dot.button.style.setProperty("--size", `${12 + 16 * Math.sqrt(row.values[support] / commonest)}px`);
      for (const item of row.items) {
        if (!labels.has(item)) {
          labels.set(item, node(Object.assign(element("button", "", "item"), { title: table.labels[item] }), [item]));
          labels.get(item).button.append(element("bdi", table.labels[item]));
        }
        labels.get(item).neighbours.push(dot);
        dot.neighbours.push(labels.get(item));
      }
      dots.push(dot);
    }
    return [...dots, ...labels.values()];
  }

  // From an item to its dot, or from a rule's dot to what follows. A line stops at the edge of its end.
  function link(dot, label) {
    const follows = dot.row.sides[1]?.includes(label.items[0]);
    const [from, to] = follows ? [dot, label] : [label, dot];
    const [dx, dy] = [to.x - from.x, to.y - from.y];
    const inside = follows ? Math.min((to.w / 2 + 1) / Math.abs(dx), (to.h / 2 + 1) / Math.abs(dy)) : 0;
    const line = document.createElementNS("http://www.w3.org/2000/svg", "line");
    const ends = { x1: from.x, y1: from.y, x2: to.x - inside * dx, y2: to.y - inside * dy };
    for (const [name, value] of Object.entries(ends)) line.setAttribute(name, value);
    line.classList.toggle("follows", Boolean(follows));
    return line;
  }

  function drawGroup(group, width) {
    const box = element("div", "", "group");
    const lines = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    box.append(lines, ...group.map((node) => node.button));
    panel.append(box);
    for (const node of group) Object.assign(node, { w: node.button.offsetWidth, h: node.button.offsetHeight });
    const size = layOut(group, width);
    Object.assign(box.style, { width: `${size.width}px`, height: `${size.height}px` });
    for (const node of group) {
      Object.assign(node.button.style, { left: `${node.x - node.w / 2}px`, top: `${node.y - node.h / 2}px` });
      node.button.addEventListener("click", () => pick(String(wanted) === String(node.items) ? [] : node.items));
      node.button.addEventListener("mouseenter", () => highlight(node.items));
      node.button.addEventListener("mouseleave", () => highlight());
      node.lines = node.row ? node.neighbours.map((label) => lines.appendChild(link(node, label))) : [];
    }
  }

  function highlight(items = wanted) {
    const holds = (dot) => items.every((item) => dot.items.includes(item));
    for (const node of nodes) {
      const lit = node.row ? holds(node) : node.neighbours.some(holds);
      for (const part of [node.button, ...node.lines]) part.classList.toggle("faint", !lit);
      node.button.setAttribute("aria-pressed", node.items.every((item) => wanted.includes(item)));
    }
  }

  function draw() {
    if (panel.clientWidth < 200 || panel.clientWidth === drawnWidth) return; // too narrow for a label, or unchanged
    drawnWidth = panel.clientWidth;
    nodes = drawnWidth < 500 ? graph(24, 4) : graph(40, 12);
    const groups = [];
    for (const node of nodes) {
      if (!groups.some((group) => group.includes(node))) groups.push([...distancesFrom(node).keys()]);
    }
    panel.replaceChildren(...(groups.length ? [] : [element("p", "These rows have too many items to draw.", "lead")]));
    groups.sort((one, other) => (other.length > 8) - (one.length > 8)); // small ones fill the lines below
    for (const group of groups) drawGroup(group, drawnWidth - 24);
    highlight();
  }

  document.addEventListener("picked", (event) => {
    wanted = event.detail;
    highlight();
  });
  addEventListener("resize", draw);
  draw();
}
