// Draws the figures and the table of runs. Users' words only ever become text nodes.
"use strict";

const ROWS = 100;
const view = { table: [], first: 0, undrawn: new Map() };

// A panel is drawn only as it nears the screen, so that a page of sixty opens at once.
const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "500px" },
);

function draw(place) {
  const panel = view.undrawn.get(place);
  if (!panel) return;
  view.undrawn.delete(place);
  // On a touch screen a drag must scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  Plotly.react(place, panel.data, { ...panel.layout, dragmode, uirevision: 1 }, {
    responsive: true,
    modeBarButtons: [["toImage", "resetScale2d"]],
    displaylogo: false,
    toImageButtonOptions: { format: "svg" },
  });
}

function show({ panels, table }) {
  watcher.disconnect();
  view.undrawn.clear();
  document.querySelectorAll(".panel").forEach((place, i) => {
    view.undrawn.set(place, panels[i]);
    watcher.observe(place);
  });
  view.table = table;
  showRows();
}

function cellText(column, cell) {
  if (cell === null) return "";
  if (typeof cell !== "number") return cell;
  return column.name === "outlier_probability" ? cell.toFixed(2) : String(+cell.toPrecision(10));
}

function showRows() {
  const { table, first } = view;
  const cellsOf = (name) => table.find((column) => column.name === name).cells;
  const count = cellsOf("run").length;
  const last = Math.min(first + ROWS, count);
  const element = document.getElementById("runs");
  element.replaceChildren();
  const headings = element.createTHead().insertRow();
  const body = element.createTBody();
  const kinds = table.map(({ cells }) => (cells.some((c) => typeof c === "number") ? "number" : ""));
  table.forEach(({ name, unit }, j) => {
    const textContent = unit ? `${name} (${unit})` : name;
    headings.append(Object.assign(document.createElement("th"), { textContent, className: kinds[j] }));
  });
  for (let i = first; i < last; i++) {
    const row = body.insertRow();
    row.dataset.run = cellsOf("run")[i];
    row.classList.toggle("doubted", cellsOf("outlier_probability")[i] >= 0.5);
    row.classList.toggle("unused", cellsOf("status")[i] !== "done");
    table.forEach((column, j) => {
      Object.assign(row.insertCell(), { textContent: cellText(column, column.cells[i]), className: kinds[j] });
    });
  }
  document.getElementById("rows").textContent = count ? `Runs ${first + 1} to ${last} of ${count}` : "No runs yet";
  Object.assign(document.getElementById("earlier"), { hidden: count <= ROWS, disabled: first === 0 });
  Object.assign(document.getElementById("later"), { hidden: count <= ROWS, disabled: last === count });
}

function download() {
  // As in an export, an apostrophe keeps a spreadsheet from running text as a formula.
  const quoted = (cell) =>
    typeof cell === "string" ? `"${cell.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"` : cell;
  const columns = view.table.map(({ name, cells }) => [name, ...cells].map(quoted));
  const lines = columns[0].map((_, i) => columns.map((column) => column[i]).join(",") + "\r\n");
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "runs.csv" }).click();
}

document.addEventListener("click", ({ target }) => {
  if (target.id === "download") download();
  if (target.id === "earlier" || target.id === "later") {
    view.first += target.id === "later" ? ROWS : -ROWS;
    showRows();
  }
});
addEventListener("beforeprint", () => [...view.undrawn.keys()].forEach(draw));
