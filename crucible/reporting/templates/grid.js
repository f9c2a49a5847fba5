// The grid of tasks, and the episodes behind its cells. Users' text enters the page only as text nodes.
"use strict";
const $ = selector => document.querySelector(selector);
const { tasks, asks: asked, families, codes, columns } = JSON.parse($("#grid-data").textContent);
const asks = new Map(Object.entries(asked));
const FAULT = -1, FIRST_ROWS = 30, MORE_ROWS = 200;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const label = column => `${column.name} ${column.note}`;
const played = (column, task) => columns[column].means[task] !== null;
const scored = task => columns.map(column => column.means[task]).filter(mean => mean !== null && mean !== FAULT);

// Episodes are most of the file, so they are unpacked when the first is needed.
let unpacked;
function stored() {
  unpacked ??= (async () => {
    if (document.readyState === "loading") await new Promise(done => addEventListener("DOMContentLoaded", done));
    const text = atob($("#bulk").textContent), bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  })();
  return unpacked;
}

// Search and filters

const filters = new Map();
function offer(group, choices) {
  const options = choices.flatMap(([name, keeps]) => {
    const count = tasks.filter((_, task) => keeps(task)).length;
    filters.set(name, keeps);
    return count ? [element("option", { value: name }, `${name} (${count.toLocaleString("en")})`)] : [];
  });
  if (options.length) $("#filter").append(...(group ? [element("optgroup", { label: group }, ...options)] : options));
}
function among(list) {
  const those = new Set(list);
  return task => those.has(task);
}
const byCode = new Map();
codes.forEach((those, task) => those.forEach(code => (byCode.get(code) ?? byCode.set(code, []).get(code)).push(task)));
const commonest = [...byCode].sort((a, b) => b[1].length - a[1].length).slice(0, 100);
offer("", [
  ["All tasks", () => true],
  [`${label(columns[0])} fails`, task => played(0, task) && columns[0].means[task] !== FAULT && columns[0].means[task] < 1],
  ["Never passed", task => Math.max(...scored(task)) === 0],
  ["Rewards differ", task => new Set(scored(task)).size > 1],
  ["Lost to faults", task => columns.some(column => column.means[task] === FAULT)],
]);
offer(`Failure codes of ${label(columns[0])}`, commonest.map(([code, those]) => [`Code ${code}`, among(those)]));
offer("Against the head that it met", columns.flatMap(column => [
  [`${column.name} did better`, among(column.fixed)],
  [`${column.name} did worse`, among(column.broken)],
]));

async function tasksThatSay(words) {
  const { cells, steps } = await stored(), found = new Set();
  const has = text => text?.toLowerCase().includes(words), hits = steps.map(([, what]) => has(what));
  for (const [cell, episodes] of Object.entries(cells)) {
    if (episodes.some(each => each.steps.some(step => hits[step]) || each.facts.some(has) || has(each.detail))) {
      found.add(Number(cell.split(":")[1]));
    }
  }
  return found;
}

let matches = [], searches = 0;
async function search() {
  const turn = ++searches, words = $("#search").value.trim().toLowerCase();
  const said = words && $("#deep").checked ? await tasksThatSay(words) : new Set();
  if (turn !== searches) return;
  const keeps = filters.get($("#filter").value);
  const named = task => [tasks[task], asks.get(tasks[task]) ?? "", families[task], ...codes[task]].some(text => text.toLowerCase().includes(words));
  matches = [...tasks.keys()].filter(task => keeps(task) && (said.has(task) || named(task)));
  $("#grid tbody").replaceChildren();
  addRows(FIRST_ROWS);
}

// The grid

function cell(task, at) {
  const mean = columns[at].means[task];
  if (mean === null) return element("td", { className: "unplayed" });
  const state = { [FAULT]: "fault", 0: "failed", 1: "passed" }[mean] ?? "partly";
  const percent = state === "partly" ? String(Math.min(Math.max(Math.round(100 * mean), 1), 99)) : "";
  const title = `${label(columns[at])}: ${percent ? `${percent}%` : state}`;
  return element("td", {}, element("button", { className: state, title, ariaLabel: title, onclick: () => open(task, at) }, percent));
}

function addRows(count) {
  const body = $("#grid tbody");
  for (const task of matches.slice(body.rows.length, body.rows.length + count)) {
    const name = element("th", { scope: "row" }, tasks[task], " ",
      element("small", {}, [asks.get(tasks[task]), families[task] && `family ${families[task]}`].filter(Boolean).join(" · ")));
    body.append(element("tr", {}, name, ...columns.map((_, at) => cell(task, at))));
  }
  const rest = matches.length > body.rows.length;
  $("#count").textContent = (rest ? `${body.rows.length} of ` : "") + counted(matches.length, "task");
  $("#more").hidden = !rest;
}

$("#grid thead").append(element("tr", {}, element("th", {}, "Task"), ...columns.map(column =>
  element("th", { className: column.tone, title: column.title }, element("b", {}, column.name), column.note))));

// Episodes side by side

let opened;
function open(task, at) {
  opened = task;
  const others = [...columns.keys()].filter(column => played(column, task));
  const against = columns[at].against;
  const rival = others.find(column => columns[column].means[task] !== columns[at].means[task]);
  const mixed = columns[at].means[task] > 0 && columns[at].means[task] < 1;
  const [left, right] = against !== null && played(against, task) ? [against, at] : [at, mixed ? "" : rival ?? ""];
  const options = () => others.map(column => element("option", { value: column }, columns[column].title));
  $("#left").replaceChildren(...options());
  $("#right").replaceChildren(element("option", { value: "" }, "Nothing to compare with"), ...options());
  [$("#left").value, $("#right").value] = [left, right];
  $("#task-name").textContent = tasks[task];
  $("#sides").replaceChildren();
  $("#episodes").showModal();
  showSides();
}

async function showSides() {
  const { cells, steps } = await stored();
  const chosen = [...new Set([$("#left").value, $("#right").value])].filter(value => value !== "");
  const sides = chosen.map(at => (cells[`${at}:${opened}`] ?? []).map(episode => ({ ...episode, column: columns[at] })));
  const notes = chosen.filter((_, side) => !sides[side].length).map(at => leftOut(columns[at]));
  const pairs = paired(sides).map(pair => element("div", { className: "sides" },
    ...pair.map((episode, side) => episodeCard(episode, pair[1 - side], steps))));
  pairs.forEach(pair => pair.style.setProperty("--rows", Math.max(...[...pair.children].map(card => card.children.length))));
  $("#sides").replaceChildren(...notes, ...pairs);
}

// Episodes with the same seed stand side by side, then the others two by two.
function paired([left, right = []]) {
  const pairs = [], alone = [], waiting = [...right];
  for (const episode of left) {
    const twin = waiting.findIndex(other => other.seed === episode.seed && (other.reward === null) === (episode.reward === null));
    if (twin < 0) alone.push(episode);
    else pairs.push([episode, ...waiting.splice(twin, 1)]);
  }
  while (alone.length && waiting.length) pairs.push([alone.shift(), waiting.shift()]);
  const rest = [...alone, ...waiting].sort((a, b) => (a.reward ?? 2) - (b.reward ?? 2));
  while (rest.length) pairs.push([rest.shift(), ...rest.splice(-1)]);
  return pairs;
}

function episodeCard(episode, other, steps) {
  const tone = episode.reward === null ? "warn" : episode.reward === 1 ? "good" : "bad";
  const [reward, ...facts] = episode.facts, shared = new Set(other?.steps);
  const said = episode.steps.map(step => element("div", { className: other && !shared.has(step) ? "step own" : "step" },
    element("small", {}, steps[step][0]), element("pre", {}, steps[step][1])));
  const fork = other ? episode.steps.findIndex((step, at) => step !== other.steps[at]) : -1;
  const top = element("div", { className: "about" },
    element("h3", {}, `${label(episode.column)} `, element("span", { className: `badge ${tone}` }, reward)),
    element("small", {}, [...facts, `trial ${episode.trial}`, `seed ${episode.seed}`, `episode ${episode.id}`].join(" · ")));
  if (episode.detail) top.append(element("pre", { className: "notice" }, episode.detail));
  if (!said.length) top.append(element("p", { className: "muted" }, "No trajectory is at hand for this episode."));
  if (fork > 2) {
    const jump = () => said[fork].scrollIntoView({ block: "center" });
    top.append(element("p", {}, element("button", { onclick: jump }, `Go to step ${fork + 1}, the first that differs`)));
  }
  return element("article", { className: tone }, top, ...said);
}

function leftOut(column) {
  const task = tasks[opened], quoted = `${task.startsWith("-") ? "-- " : ""}'${task.replaceAll("'", "'\\''")}'`;
  return element("p", { className: "notice" }, `The page had no room for the episodes of ${label(column)}. This shows them:`,
    element("code", { className: "command" }, `${column.command} ${quoted}`));
}

for (const id of ["#search", "#filter", "#deep"]) $(id).addEventListener("input", search);
for (const id of ["#left", "#right"]) $(id).addEventListener("input", showSides);
$("#more").addEventListener("click", () => addRows(MORE_ROWS));
document.addEventListener("click", ({ target }) => {
  const { task, column, code } = target.closest("button")?.dataset ?? {};
  if (target === $("#episodes")) target.close();
  if (task && tasks.includes(JSON.parse(task))) open(tasks.indexOf(JSON.parse(task)), Number(column));
  if (code) {
    const offered = filters.has(`Code ${JSON.parse(code)}`);
    [$("#filter").value, $("#search").value] = offered ? [`Code ${JSON.parse(code)}`, ""] : ["All tasks", JSON.parse(code)];
    search();
    $("#grid").scrollIntoView();
  }
});
search();
