// Draws the scenes that were computed beforehand. Nothing here runs the network.
const $ = (id) => document.getElementById(id);
const scenes = JSON.parse($("scenes").textContent);
const units = scenes[0].weights.b_h.length;
const radius = Math.min(21, 140 / units);
const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;

const row = (y) => Array.from({ length: units }, (_, n) => [90 + (300 * (n + 0.5)) / units, y]);
const places = { output: [[240, 32]], hidden: row(150), context: row(310), input: [[34, 310]] };
const bundles = { W_ih: ["input", "hidden"], W_hh: ["context", "hidden"], W_ho: ["hidden", "output"] };
const labels = { output: [272, 32], hidden: [14, 150], context: [218, 350], input: [19, 350] };

let current = 0;
let playing = 0; // the direction, or 0
let timer;

function add(parent, tag, attributes, text) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

const colour = (value) => (value < 0 ? "var(--minus)" : "var(--plus)");
const between = (a, b, share) => a.map((start, n) => start + share * (b[n] - start));

function short(value) {
  const isPlain = value === 0 || (Math.abs(value) >= 0.01 && Math.abs(value) < 1000);
  const decimals = units > 5 || Math.abs(value) >= 10 ? 2 : 3;
  return (isPlain ? String(+value.toFixed(decimals)) : value.toExponential(0)).replaceAll("-", "−");
}

function* edgesOf(scene) {
  for (const [name, [source, target]] of Object.entries(bundles)) {
    for (const [to, weights] of scene.weights[name].entries()) {
      for (const [from, weight] of weights.entries()) {
        yield { name, to, from, weight, start: places[source][from], end: places[target][to] };
      }
    }
  }
}

// A value sets out along an edge, and comes to rest short of the unit that it is bound for.
function send(svg, start, end, value, isLabelled, rest) {
  const [x, y] = between(start, end, rest);
  const token = add(svg, "g", { class: "token", transform: `translate(${x} ${y})` });
  if (isLabelled) {
    const outline = { stroke: colour(value), fill: "#fff" };
    add(token, "rect", { x: -21, y: -9, width: 42, height: 18, rx: 9, ...outline });
    add(token, "text", {}, short(value));
  } else {
    add(token, "circle", { r: 2 + Math.min(6, 9 * Math.sqrt(Math.abs(value))), fill: colour(value) });
  }
  const at = ([a, b]) => ({ transform: `translate(${a}px, ${b}px)` });
  if (!isCalm) token.animate([at(start), at([x, y])], { duration: 900, easing: "ease-out" });
}

function drawEdges(svg, scene) {
  const isQuiet = Object.keys(scene.flows).length === 0;
  for (const { name, to, from, weight, start, end } of edgesOf(scene)) {
    const line = add(svg, "line", {
      x1: start[0], y1: start[1], x2: end[0], y2: end[1],
      stroke: colour(weight),
      "stroke-width": 0.3 + Math.min(7, 2.2 * Math.sqrt(Math.abs(weight))),
      opacity: isQuiet || name in scene.flows ? 0.55 : 0.12,
    });
    add(line, "title", {}, `${name}[${to},${from}] = ${weight}`);
  }
  for (const [n, [x, y]] of places.hidden.entries()) {
    const bottom = places.context[n][1];
    add(svg, "path", {
      d: `M${x + radius} ${y} Q${x + radius + 22} ${(y + bottom) / 2} ${x + radius} ${bottom}`,
      fill: "none", stroke: "var(--soft)", "stroke-dasharray": "4 4",
      opacity: "copy" in scene.flows ? 1 : 0.3,
    });
  }
}

function drawUnits(svg, scene) {
  for (const [layer, centres] of Object.entries(places)) {
    add(svg, "text", { class: "label", x: labels[layer][0], y: labels[layer][1] }, layer);
    for (const [n, [x, y]] of centres.entries()) {
      const value = scene.layers[layer]?.[n];
      const disc = { cx: x, cy: y, r: radius };
      add(svg, "circle", { ...disc, fill: "#fff", stroke: "var(--ink)" });
      if (value === undefined) continue;
      add(svg, "circle", { ...disc, fill: colour(value), opacity: Math.min(0.4, 0.4 * Math.abs(value)) });
      add(svg, "text", { x, y, class: layer }, short(value));
    }
  }
}

function drawFlows(svg, scene) {
  for (const { name, to, from, weight, start, end } of edgesOf(scene)) {
    if (!(name in scene.flows)) continue;
    const value = weight * scene.flows[name][scene.is_backward ? to : from];
    const [source, target] = scene.is_backward ? [end, start] : [start, end];
    const rest = name === "W_ho" && !scene.is_backward ? 0.35 : 0.68;
    send(svg, source, target, value, name !== "W_hh" && units <= 4, rest);
  }
  for (const [n, value] of (scene.flows.copy ?? []).entries()) {
    const aside = ([x, y]) => [x + radius + 5, y];
    send(svg, aside(places.hidden[n]), aside(places.context[n]), value, units <= 6, 0.72);
  }
}

function drawChart(svg, chart) {
  const height = (value) => 120 - 90 * value;
  add(svg, "text", { class: "label", x: 0, y: 8 }, "Bars: outputs (grey where none can be right). Rings: targets.");
  for (const level of [0, 0.5, 1]) {
    add(svg, "line", { x1: 44, x2: 400, y1: height(level), y2: height(level), stroke: "var(--line)" });
    add(svg, "text", { x: 26, y: height(level) }, level);
  }
  for (const [name, y] of [["input", 140], ["target", 158]]) add(svg, "text", { class: "label", x: 0, y }, name);
  for (const [n, output] of chart.outputs.entries()) {
    const x = 60 + 29 * n;
    const fill = chart.known[n] ? "var(--plus)" : "#b9c0c9";
    add(svg, "rect", { x: x - 9, y: height(output), width: 18, height: 90 * output, fill });
    add(svg, "circle", { cx: x, cy: height(chart.targets[n]), r: 4, fill: "#fff", stroke: "var(--ink)" });
    add(svg, "text", { x, y: 140 }, chart.inputs[n]);
    add(svg, "text", { x, y: 158 }, chart.targets[n]);
  }
}

function show(number) {
  current = Math.max(0, Math.min(scenes.length - 1, number));
  const scene = scenes[current];
  $("title").textContent = scene.title;
  $("text").textContent = scene.text;
  $("lines").textContent = scene.lines.join("\n");
  $("caption").textContent = `Blue is positive and orange negative; thicker is stronger. Dashes are
    the copy. The units show ${scene.is_backward ? "their deltas" : "their activity"}.`;
  for (const svg of [$("network"), $("chart")]) svg.replaceChildren();
  for (const draw of [drawEdges, drawUnits, drawFlows]) draw($("network"), scene);
  $("chart").style.display = scene.chart ? "" : "none";
  if (scene.chart) drawChart($("chart"), scene.chart);
  for (const button of $("chapters").children) button.ariaCurrent = button.textContent === scene.chapter;
  $("place").value = current;
  $("back").disabled = current === 0;
  $("next").disabled = current === scenes.length - 1;
}

function play(direction) {
  clearTimeout(timer);
  playing = scenes[current + direction] ? direction : 0;
  $("play").textContent = playing > 0 ? "Pause" : "Play";
  $("rewind").textContent = playing < 0 ? "Pause" : "Rewind";
  if (!playing) return;
  show(current + playing);
  timer = setTimeout(() => play(direction), scenes[current].chart ? 800 : 2200);
}

function go(number) {
  play(0);
  show(number);
}

const actions = {
  back: () => go(current - 1),
  next: () => go(current + 1),
  play: () => play(playing > 0 ? 0 : 1),
  rewind: () => play(playing < 0 ? 0 : -1),
};
const keys = {
  ArrowLeft: actions.back, ArrowRight: actions.next, " ": actions.play, r: actions.rewind,
  R: actions.rewind, Home: () => go(0), End: () => go(scenes.length - 1),
};
for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
for (const chapter of new Set(scenes.map((scene) => scene.chapter))) {
  add($("chapters"), "button", {}, chapter).onclick = () => go(scenes.findIndex((s) => s.chapter === chapter));
}
$("place").max = scenes.length - 1;
$("place").oninput = (event) => go(+event.target.value);
addEventListener("keydown", (event) => {
  if (!(event.key in keys) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
});
show(0);
