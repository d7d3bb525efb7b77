// Users' text enters the page only through textContent and attributes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Each figure is drawn into the element that has its name as id.
for (const [name, figure] of Object.entries(data.figures)) {
  Plotly.newPlot(name, figure.data, figure.layout, { responsive: true, displayModeBar: false });
}
