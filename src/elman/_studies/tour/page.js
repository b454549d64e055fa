// Draws the scenes that were computed beforehand. Nothing here runs the network.
const $ = (id) => document.getElementById(id);
const scenes = JSON.parse($("scenes").textContent);
const units = scenes[0].weights.b_h.length;
const width = Math.min(52, 340 / units - 4); // of a unit
const DIGIT = 0.64; // its width, as a share of the font's size
const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;

const row = (y) => Array.from({ length: units }, (_, n) => [58 + (340 * (n + 0.5)) / units, y]);
const places = { output: [[228, 16]], hidden: row(100), context: row(204), input: [[28, 204]] };
const bundles = {
  W_ih: ["input", "hidden"],
  W_hh: ["context", "hidden"],
  W_ho: ["hidden", "output"],
};
// Each unit's name, and where that stands from its centre.
const names = {
  output: () => ["output", 52, 0],
  hidden: (n) => (units > 4 ? [`h${n}`, 6 - width / 2, -22] : [`h${n}`, -10 - width / 2, 0]),
  context: (n) => [`c${n}`, 0, 24],
  input: () => ["input", 0, 24],
};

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

// A value to three digits, in `room` of the drawing. One that does not fit goes on two lines.
function writeNumber(parent, value, [x, y], room, name) {
  const write = (text, down, size) => {
    const attributes = { x, y: y + down, class: name, style: `font-size: ${size}px` };
    add(parent, "text", attributes, text.replaceAll("-", "−"));
  };
  const plain = String(+value.toPrecision(3));
  const sizes = room < 48 ? [10] : [12, 10];
  const size = sizes.find((each) => DIGIT * each * plain.length <= room);
  if (size && !plain.includes("e") && (value === 0 || Math.abs(value) >= 0.01)) {
    write(plain, 0, size);
    return;
  }
  const [digits, power] = value.toExponential(2).split("e");
  const raise = (character) => "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"["-0123456789".indexOf(character)];
  write(digits, -5, 10);
  write(`×10${[...String(+power)].map(raise).join("")}`, 6, 9);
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
    const outline = { stroke: colour(value), fill: "var(--paper)" };
    const box = add(token, "rect", { x: -26, y: -9, width: 52, height: 18, rx: 9, ...outline });
    writeNumber(token, value, [0, 0], 52, "sent");
    if (token.querySelectorAll("text").length > 1) {
      box.setAttribute("y", -12);
      box.setAttribute("height", 25);
    }
  } else {
    const radius = 2 + Math.min(units > 4 ? 3 : 6, 9 * Math.sqrt(Math.abs(value)));
    add(token, "circle", { r: radius, fill: colour(value) });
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
      d: `M${x + 8} ${y} Q${x + 30} ${(y + bottom) / 2} ${x + 8} ${bottom}`,
      fill: "none", stroke: "var(--soft)", "stroke-dasharray": "4 4",
      opacity: "copy" in scene.flows ? 1 : 0.3,
    });
  }
}

function drawUnits(svg, scene) {
  for (const [layer, centres] of Object.entries(places)) {
    for (const [n, [x, y]] of centres.entries()) {
      const [name, right, down] = names[layer](n);
      add(svg, "text", { class: "name", x: x + right, y: y + down }, name);
      const value = scene.layers[layer]?.[n];
      const shape = { x: x - width / 2, y: y - 14, width, height: 28, rx: 14 };
      add(svg, "rect", { ...shape, fill: "var(--paper)", stroke: "var(--ink)" });
      if (value === undefined) continue;
      const opacity = Math.min(0.4, 0.4 * Math.abs(value));
      add(svg, "rect", { ...shape, fill: colour(value), opacity });
      writeNumber(svg, value, [x, y], width, layer);
    }
  }
}

// Where a value rests, as a share of the way up its edge.
function restOn(name, from) {
  if (name === "W_hh") return 0.27 + (0.46 * (from + 0.5)) / units; // a row for each context unit
  if (name === "W_ho") return units > 4 ? 0.55 : 0.34; // above any names
  return 0.66;
}

function drawFlows(svg, scene) {
  for (const { name, to, from, weight, start, end } of edgesOf(scene)) {
    if (!(name in scene.flows)) continue;
    const value = weight * scene.flows[name][scene.is_backward ? to : from];
    const [source, target] = scene.is_backward ? [end, start] : [start, end];
    const rest = scene.is_backward ? 1 - restOn(name, from) : restOn(name, from);
    send(svg, source, target, value, name !== "W_hh" && units <= 4, rest);
  }
  for (const [n, value] of (scene.flows.copy ?? []).entries()) {
    const aside = ([x, y]) => [x + 14, y];
    send(svg, aside(places.hidden[n]), aside(places.context[n]), value, units <= 4, 0.6);
  }
}

function drawChart(svg, chart) {
  const height = (value) => 120 - 90 * value;
  const key = "Bars: outputs (grey if unpredictable). Rings: targets.";
  add(svg, "text", { class: "label", x: 0, y: 8 }, key);
  for (const level of [0, 0.5, 1]) {
    const y = height(level);
    add(svg, "line", { x1: 44, x2: 400, y1: y, y2: y, stroke: "var(--line)" });
    add(svg, "text", { x: 26, y }, level);
  }
  add(svg, "text", { class: "label", x: 0, y: 140 }, "input");
  add(svg, "text", { class: "label", x: 0, y: 158 }, "target");
  for (const [n, output] of chart.outputs.entries()) {
    const x = 60 + 29 * n;
    const fill = chart.known[n] ? "var(--plus)" : "var(--soft)";
    add(svg, "rect", { x: x - 9, y: height(output), width: 18, height: 90 * output, fill });
    const ring = { r: 4, fill: "var(--paper)", stroke: "var(--ink)" };
    add(svg, "circle", { cx: x, cy: height(chart.targets[n]), ...ring });
    add(svg, "text", { x, y: 140 }, chart.inputs[n]);
    add(svg, "text", { x, y: 158 }, chart.targets[n]);
  }
}

function drawCurve(svg, { curve, last }) {
  const most = Math.ceil(10 * Math.max(0.3, ...curve)) / 10;
  const at = (pass, error) => [44 + (336 * pass) / last, 110 - (85 * error) / most];
  add(svg, "text", { class: "label", x: 0, y: 8 }, "The mean squared error after each pass");
  for (const level of [0, most]) {
    const [, y] = at(0, level);
    add(svg, "line", { x1: 44, x2: 380, y1: y, y2: y, stroke: "var(--line)" });
    add(svg, "text", { x: 26, y }, level);
  }
  for (const pass of [0, last / 2, last]) add(svg, "text", { x: at(pass, 0)[0], y: 124 }, pass);
  const points = curve.map((error, pass) => at(pass, error));
  const pen = { fill: "none", stroke: "var(--plus)", "stroke-width": 2 };
  add(svg, "polyline", { points: points.join(" "), ...pen });
  add(svg, "circle", { cx: points.at(-1)[0], cy: points.at(-1)[1], r: 4, fill: "var(--plus)" });
}

function writeLines(parent, lines) {
  for (const part of lines.filter((each) => each.length)) {
    if (typeof part === "string") {
      add(parent, "p", {}, part);
      continue;
    }
    // In a table, a sum that wraps would have its result beside its first line.
    if (part[0].includes("=")) {
      for (const cells of part) {
        const text = cells.join(" ").replace(/([=→+×]) /g, "$1\u00a0"); // signs start lines
        add(parent, "p", { class: "equation" }, text);
      }
      continue;
    }
    const table = add(parent, "table", {});
    for (const cells of part) {
      const line = add(table, "tr", {});
      for (const cell of cells) add(line, "td", {}, cell);
    }
  }
}

function show(number) {
  const previous = scenes[current];
  current = Math.max(0, Math.min(scenes.length - 1, number));
  const scene = scenes[current];
  $("title").textContent = scene.title;
  $("text").textContent = scene.text;
  const shown = scene.is_backward ? "their deltas, by BPTT" : "their activity";
  const numbers = Object.keys(scene.layers).length ? `The units with numbers show ${shown}.` : "";
  $("caption").textContent = `Blue is positive and orange negative; thicker is stronger. Dashes are
    the copy. ${numbers}`;
  for (const id of ["network", "chart", "curve", "lines"]) $(id).replaceChildren();
  for (const draw of [drawEdges, drawUnits, drawFlows]) draw($("network"), scene);
  writeLines($("lines"), scene.lines);
  $("charts").hidden = !scene.chart;
  if (scene.chart) {
    drawCurve($("curve"), scene.chart);
    drawChart($("chart"), scene.chart);
  }
  for (const button of $("chapters").children) {
    button.ariaCurrent = button.textContent === scene.chapter;
  }
  $("place").value = current;
  $("counter").textContent = `${current + 1} / ${scenes.length}`;
  // Unlike `disabled`, this lets a button keep the keyboard's focus.
  for (const id of ["back", "rewind"]) $(id).ariaDisabled = current === 0;
  for (const id of ["next", "play"]) $(id).ariaDisabled = current === scenes.length - 1;
  // Whoever has scrolled to watch something learn keeps it in view.
  if (!(scene.chart && scene.chapter === previous.chapter)) scrollTo(0, 0);
  // A notebook's frame has no address.
  if (window === top) history.replaceState(null, "", `#${current + 1}`);
}

function play(direction) {
  clearTimeout(timer);
  if (direction && scenes[current + direction]) show(current + direction);
  playing = scenes[current + direction] ? direction : 0;
  $("play").textContent = playing > 0 ? "Pause" : "Play";
  $("rewind").textContent = playing < 0 ? "Pause" : "Rewind";
  const pause = (scenes[current].chart ? 800 : 2200) / $("speed").value;
  if (playing) timer = setTimeout(() => play(direction), pause);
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
  const first = scenes.findIndex((scene) => scene.chapter === chapter);
  add($("chapters"), "button", {}, chapter).onclick = () => go(first);
}
$("place").max = scenes.length - 1;
$("place").oninput = (event) => go(+event.target.value);
// Space presses a button that has the focus, so only the keyboard may leave the focus on one.
addEventListener("click", (event) => {
  if (event.detail && event.target.matches("button")) event.target.blur();
});
addEventListener("keydown", (event) => {
  if (!(event.key in keys) || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === " " && event.target.matches("button")) return;
  event.preventDefault();
  keys[event.key]();
});
const linked = () => (parseInt(location.hash.slice(1)) || 1) - 1;
addEventListener("hashchange", () => go(linked()));
show(linked());
