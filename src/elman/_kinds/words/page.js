
// The page. A user's text goes in only as text nodes.

const MOST_ROWS = 300; // on the page. The download has them all
const LIKELIEST = 10;
const byId = (id) => document.getElementById(id);
const box = byId("words");
const rowsByWord = new Map();
let rows = [];
let turn = 0; // so that typing cuts short the scoring of an earlier text

function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
}

// With its code points, since Latin a and Cyrillic а look alike.
function described(symbol) {
    const points = [...symbol].slice(0, 6).map((c) => c.codePointAt(0).toString(16).toUpperCase());
    return `“${symbol}” (${points.map((point) => `U+${point.padStart(4, "0")}`).join(" ")})`;
}

function faultOf(symbols) {
    const unknown = [...new Set(symbols.filter((symbol) => !symbolNumbers.has(symbol)))];
    if (symbols.length > rules.longestWord) return `More than ${rules.longestWord} symbols`;
    return unknown.length ? `Unknown symbol ${unknown.slice(0, 5).map(described).join(", ")}` : "";
}

function scored(word) {
    const symbols = cut(word);
    const fault = symbols.length ? faultOf(symbols) : "No symbol is left of it";
    const steps = fault ? null : surprisals(word);
    if (!steps) return { word, fault: fault || "The network overflows" };
    const bits = steps.reduce((sum, step) => sum + step.surprisal, 0);
    return { word, steps, logProb: -bits * Math.LN2, bitsPerSymbol: bits / steps.length };
}

function bar({ symbol, surprisal }) {
    const item = element("li", symbol, element("small", surprisal.toFixed(1)));
    item.style.setProperty("--bits", Math.min(surprisal, 30));
    return item;
}

function tableRow({ word, steps, logProb, bitsPerSymbol, fault }) {
    const along = element("td", fault ?? element("ol", ...steps.map(bar)));
    along.classList.toggle("fault", Boolean(fault));
    const cells = [word, logProb?.toFixed(3) ?? "", bitsPerSymbol?.toFixed(3) ?? ""];
    return element("tr", ...cells.map((cell) => element("td", cell)), along);
}

function summary() {
    if (!rows.length) return "Type a word, or have some made up to see how they are written.";
    const faults = rows.filter((row) => row.fault);
    let text = `${rows.length} word${rows.length > 1 ? "s" : ""}.`;
    if (faults.length) text += ` ${faults.length} cannot be scored. ${faults[0].fault}.`;
    return rows.length > MOST_ROWS ? `${text} The first ${MOST_ROWS} are shown.` : text;
}

async function scoreAll() {
    const own = ++turn;
    const words = box.value.split("\n").map(tidy).filter(Boolean);
    byId("download").disabled = true;
    let pause = performance.now() + 50;
    for (const [place, word] of words.entries()) {
        if (!rowsByWord.has(word)) rowsByWord.set(word, scored(word));
        if (performance.now() > pause) {
            byId("status").textContent = `Scoring word ${place + 1} of ${words.length}…`;
            await new Promise((resume) => setTimeout(resume));
            if (own !== turn) return;
            pause = performance.now() + 50;
        }
    }
    rows = words.map((word) => rowsByWord.get(word));
    byId("rows").replaceChildren(...rows.slice(0, MOST_ROWS).map(tableRow));
    byId("table").hidden = byId("download").disabled = !rows.length;
    byId("status").textContent = summary();
}

const typedSoFar = () => box.value.slice(0, box.selectionStart).split("\n").at(-1);

// These buttons are also a keyboard, for symbols that are hard to type.
function symbolButton({ symbol, probability }) {
    const isEnd = symbol === info.symbols[0];
    const share = probability < 0.001 ? "<0.1%" : `${(100 * probability).toFixed(1)}%`;
    const button = element("button", isEnd ? "(end)" : symbol, " ", element("small", share));
    button.onclick = () => {
        const gap = rules.isSpaced && /\S$/.test(typedSoFar()) ? " " : "";
        box.setRangeText(isEnd ? "\n" : gap + symbol, box.selectionStart, box.selectionEnd, "end");
        update();
        byId("likeliest").querySelector("button")?.focus();
    };
    return button;
}

function showNext() {
    const prefix = tidy(typedSoFar());
    const fault = faultOf(cut(prefix));
    const buttons = fault ? [] : predict(prefix).map(symbolButton);
    byId("question").textContent = prefix ? `What may follow “${prefix}”` : "How a word may start";
    byId("likeliest").replaceChildren(...(fault ? [fault] : buttons.slice(0, LIKELIEST)));
    byId("likeliest").classList.toggle("fault", Boolean(fault));
    byId("others").replaceChildren(...buttons.slice(LIKELIEST));
    byId("more").hidden = buttons.length <= LIKELIEST;
}

function update() {
    showNext();
    scoreAll();
}

// An apostrophe keeps a spreadsheet from taking a word for a formula, a number or a date.
function csvCell(cell = "") {
    if (typeof cell === "number") return cell;
    const guard = new RegExp(`^${CONVERTED}$`, "is").test(cell) ? "'" : "";
    return `"${guard}${cell.replaceAll('"', '""')}"`;
}

function download() {
    const along = (steps) => steps?.map((step) => step.surprisal.toFixed(4)).join("; ");
    const table = [
        ["word", "log_prob", "bits_per_symbol", "surprisal", "note"],
        ...rows.map((r) => [r.word, r.logProb, r.bitsPerSymbol, along(r.steps), r.fault]),
    ];
    const lines = table.map((row) => `${row.map(csvCell).join(",")}\r\n`);
    const link = element("a");
    link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    link.download = "scores.csv";
    link.click();
}

box.oninput = update;
box.onkeyup = box.onclick = showNext;
byId("download").onclick = download;
byId("invent").onclick = () => {
    box.value = [box.value.trim(), ...sample(5)].filter(Boolean).join("\n");
    update();
};
update();
