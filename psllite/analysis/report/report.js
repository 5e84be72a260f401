"use strict";
// Users' text enters the page through textContent alone.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const PAGE = 15;
const bare = (text) => text.toLowerCase().replace(/['"\s]/g, "");
const count = (number) => number.toLocaleString("en-US");

const atoms = data.atoms.map(([atom, value, truth, tension, forces], index) => ({
  atom, value, truth, tension, forces, index,
  error: truth === null ? null : Number(Math.abs(value - truth).toFixed(4)),
  key: bare(atom),
}));
const hasTruth = atoms.some((row) => row.truth !== null);
const columns = ["atom", "value", ...(hasTruth ? ["truth", "error"] : []), "tension"];
const state = { found: atoms, page: 0, sort: null, direction: -1, open: null };

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

function search() {
  const query = byId("search").value;
  const words = query.split(/\s+/).map(bare);
  state.found = atoms.filter((row) => words.every((word) => row.key.includes(word)));
  const { sort, direction } = state;
  if (sort) {
    const compare = (a, b) => (a > b) - (a < b);
    state.found.sort((a, b) => direction * compare(a[sort] ?? -1, b[sort] ?? -1));
  } else if (query.trim()) {
    state.found.sort((a, b) => a.key.length - b.key.length); // the closest match first
  }
  turn(0);
}

function turn(page) {
  state.page = page;
  const first = page * PAGE, shown = state.found.slice(first, first + PAGE);
  byId("rows").replaceChildren();
  for (const row of shown) {
    const line = add(byId("rows"), "tr", "", row === state.open ? "open" : "");
    add(add(line, "td"), "button", row.atom);
    for (const column of columns.slice(1)) add(line, "td", row[column] ?? "");
    line.onclick = () => open(row, line);
  }
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE >= state.found.length;
  byId("count").textContent = shown.length
    ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(state.found.length)}`
    : atoms.length < data.targets ? "None of the listed targets matches." : "No target matches.";
}

// The same sections as a whole explanation has, from the totals by rule.
function byRule(row) {
  const forces = [];
  for (let i = 0; i < row.forces.length; i += 2) {
    const rule = row.forces[i];
    const label = rule < 0 ? ["other rules", ""] : data.rules[rule];
    forces.push([row.forces[i + 1], ...label]);
  }
  // No bound holds a 0/1 answer.
  const net = data.flips ? 0 : Number(forces.reduce((sum, [force]) => sum + force, 0).toPrecision(4));
  if (net < 0 && row.value <= 0.001) forces.push([-net, "the lower bound 0", ""]);
  if (net > 0 && row.value >= 0.999) forces.push([-net, "the upper bound 1", ""]);
  forces.sort((a, b) => Math.abs(b[0]) - Math.abs(a[0]));
  const side = (sign) => forces.filter(([force]) => force * sign > 0)
    .map(([force, ...label]) => [(sign > 0 ? "+" : "") + force, ...label]);
  const idle = data.flips ? ": no soft rule pushes it" : ": nothing pushes it";
  const title = `${row.atom} = ${row.value}${forces.length ? "" : idle}`;
  const sides = [["Pushed up by", side(1)], ["Pushed down by", side(-1)]];
  return [[title, []], ...sides.filter(([, lines]) => lines.length)];
}

function open(row, line) {
  state.open = row;
  byId("rows").querySelector(".open")?.classList.remove("open");
  line.classList.add("open");
  const panel = byId("explanation"), whole = data.explanations[row.index];
  const sections = whole ?? byRule(row);
  const size = (figure) => Math.abs(Number(figure.replaceAll(",", ""))) || 0;
  const greatest = Math.max(...sections.flatMap(([, lines]) => lines.map(([f]) => size(f))));
  panel.replaceChildren();
  sections.forEach(([heading, lines], place) => {
    add(panel, place ? "h4" : "h3", heading);
    for (const [figure, text, detail] of lines) {
      const entry = add(panel, "div", "", "line"), margin = add(entry, "span", figure);
      if (size(figure)) {
        const bar = add(margin, "i", "", figure.startsWith("-") ? "low" : "high");
        bar.style.width = `${(100 * size(figure)) / greatest}%`;
      }
      const body = add(entry, "div");
      add(body, figure ? "code" : "small", text);
      if (detail) add(body, "small", detail);
    }
  });
  if (!whole) {
    add(panel, "p", "These are totals by rule. For the ground rules, run psllite explain.", "hint");
  }
}

for (const column of columns) {
  const heading = add(byId("headings"), "th"), button = add(heading, "button", column);
  if (column === "tension") button.title = "The total force in each direction";
  button.onclick = () => {
    state.direction = state.sort === column ? -state.direction : column === "atom" ? 1 : -1;
    state.sort = column;
    for (const other of byId("headings").children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", state.direction > 0 ? "ascending" : "descending");
    search();
  };
}
if (data.explanations.length < data.targets) {
  const listed = atoms.length < data.targets ? `${count(atoms.length)} of the` : "all";
  byId("coverage").textContent =
    `To stay small, this file lists ${listed} ${count(data.targets)} ` +
    `targets, and has the ground rules of ${count(data.explanations.length)}: the furthest from ` +
    "their truth, those under most tension, and a random sample. The rest show totals by rule.";
}
byId("search").oninput = search;
byId("previous").onclick = () => turn(state.page - 1);
byId("next").onclick = () => turn(state.page + 1);
search();
byId("rows").firstChild?.click();
