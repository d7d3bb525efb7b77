// Places the nodes of a connected graph. A node has a size (w, h) and neighbours, and gets a centre (x, y).
function layOut(nodes, width) {
  spread(nodes);
  turnFlat(nodes);
  fit(nodes, width);
  separate(nodes, width);
  const left = Math.min(...nodes.map((node) => node.x - node.w / 2));
  const top = Math.min(...nodes.map((node) => node.y - node.h / 2));
  for (const node of nodes) Object.assign(node, { x: node.x - left, y: node.y - top });
  return {
    width: Math.max(...nodes.map((node) => node.x + node.w / 2)),
    height: Math.max(...nodes.map((node) => node.y + node.h / 2)),
  };
}

// The number of links from a node to each one that it reaches.
function distancesFrom(start) {
  const distances = new Map([[start, 0]]);
  for (const [node, distance] of distances) {
    for (const next of node.neighbours) if (!distances.has(next)) distances.set(next, distance + 1);
  }
  return distances;
}

// Stress minimisation by stochastic gradient descent: each pair in turn moves towards its distance in links.
function spread(nodes) {
  let seed = 1; // so that a page always looks the same
  const random = () => (seed = (seed * 16807) % 2147483647) / 2147483647;
  for (const node of nodes) Object.assign(node, { x: random(), y: random() });
  const pairs = nodes.flatMap((one) => [...distancesFrom(one)].slice(1).map((reached) => [one, ...reached]));
  for (let step = 100; step > 0.01; step *= 0.9) {
    for (let turn = 0; turn < pairs.length; turn++) {
      const [one, other, distance] = pairs[Math.floor(random() * pairs.length)];
      const [dx, dy] = [one.x - other.x, one.y - other.y];
      const move = (Math.min(step / distance ** 2, 1) * (1 - distance / (Math.hypot(dx, dy) || 1))) / 2;
      Object.assign(one, { x: one.x - move * dx, y: one.y - move * dy });
      Object.assign(other, { x: other.x + move * dx, y: other.y + move * dy });
    }
  }
}

// Centres the nodes, with their principal axis level.
function turnFlat(nodes) {
  const mean = (value) => nodes.reduce((sum, node) => sum + value(node), 0) / nodes.length;
  const centre = [mean((node) => node.x), mean((node) => node.y)];
  for (const node of nodes) Object.assign(node, { x: node.x - centre[0], y: node.y - centre[1] });
  const angle = Math.atan2(2 * mean(({ x, y }) => x * y), mean(({ x, y }) => x * x - y * y)) / 2;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  for (const node of nodes) Object.assign(node, { x: node.x * cos + node.y * sin, y: node.y * cos - node.x * sin });
}

// Scales to pixels. Labels are wide, so links are too. What a narrow page lacks in width it gives in height.
function fit(nodes, width) {
  const extent = (axis) => Math.max(...nodes.map((node) => node[axis])) - Math.min(...nodes.map((node) => node[axis]));
  const widest = Math.max(...nodes.map((node) => node.w));
  const crowding = 1 + Math.min(0.6, Math.max(0, nodes.length - 8) / 40);
  const [across, down] = [(widest / 2 + 40) * crowding, 52 * crowding];
  if (width < 500 && extent("x") * across + widest > width) {
    for (const node of nodes) Object.assign(node, { x: node.y, y: node.x });
  }
  const squeeze = Math.min(1, (width - widest) / (extent("x") * across || 1));
  const middle = Math.min(...nodes.map((node) => node.x)) + extent("x") / 2;
  for (const node of nodes) {
    Object.assign(node, { x: (node.x - middle) * across * squeeze, y: (node.y * down) / Math.sqrt(squeeze) });
  }
}

// Pushes apart the nodes that overlap, the shorter way at first, and in the end downwards, where there is always room.
function separate(nodes, width) {
  const GAP = 12;
  for (let round = 0, moved = true; moved && round < 1000; round++) {
    moved = false;
    nodes.forEach((one, place) => {
      for (const other of nodes.slice(0, place)) {
        const across = (one.w + other.w) / 2 + GAP - Math.abs(one.x - other.x);
        const down = (one.h + other.h) / 2 + GAP - Math.abs(one.y - other.y);
        if (across <= 0 || down <= 0) continue;
        const [axis, overlap] = across < down && round < 100 ? ["x", across] : ["y", down];
        const push = (one[axis] < other[axis] ? -1 : 1) * (overlap / 2 + 0.5);
        one[axis] += push;
        other[axis] -= push;
        moved = true;
      }
    });
    for (const node of nodes) node.x = Math.sign(node.x) * Math.min(Math.abs(node.x), (width - node.w) / 2);
  }
}
