
// From a word as it was typed to its symbols, in the same steps as elman takes.

const symbolNumbers = new Map(info.symbols.map((symbol, number) => [symbol, number]).slice(1));
const replacements = new Map(rules.replacements);
const pieces = (text) => text.split(/[\s\u0085]+/).filter(Boolean);
const tidy = (text) => pieces(text).join(" ").normalize("NFC");
const translated = (text, table) => [...text.normalize("NFD")].map((c) => table[c] ?? c).join("");

function plain(text) {
    const letters = text.normalize("NFC").replace(/[가-힣]/g, (b) => translated(b, rules.hangul));
    return tidy(rules.stress ? letters.replace(new RegExp(rules.stress, "g"), "") : letters);
}

function unmarked(marked) {
    const text = /^(\/.+\/|\[.+\])$/.test(marked) ? marked.slice(1, -1).trim() : marked;
    const mark = rules.boundary;
    if (!mark || !text.endsWith(mark)) return text;
    const rest = text.slice(0, -mark.length);
    return rest.slice(rest.startsWith(mark) ? mark.length : 0).trim();
}

function withWholeReplaced(text) {
    const replaced = (symbol) => replacements.get(symbol) ?? symbol;
    const each = pieces(text).map((s) => replaced(replacements.has(s) ? s : plain(s)));
    return plain(each.join(" "));
}

function withAnyReplaced(text) {
    const patterns = rules.replaced.map((old) => old.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    const any = new RegExp(patterns.join("|"), "g");
    return plain(text.replace(any, (old) => replacements.get(old) ?? old));
}

function isVowel(symbol) {
    const verdicts = []; // for each letter, since a diphthong has two
    for (const c of symbol.normalize("NFD")) {
        if (verdicts.length && (rules.syllabic + rules.notSyllabic).includes(c)) {
            verdicts[verdicts.length - 1] = rules.syllabic.includes(c);
        } else if (/\p{L}/u.test(c) && !/\p{Lm}/u.test(c)) {
            verdicts.push(rules.vowels.includes(c));
        }
    }
    return verdicts.includes(true);
}

function roleOf(c) {
    if (rules.prosody.includes(c)) return "prosody";
    return /[\p{M}\p{Lm}]/u.test(c) || c === rules.rhoticHook ? "modifier" : "letter";
}

// A letter with its marks is one segment, and so are two letters that are tied.
function segments(text) {
    const characters = [...text];
    const found = [];
    let hasBase = false; // of the last segment
    let isOpen = false; // whether it takes the next letter too
    for (const [place, c] of characters.entries()) {
        let role = roleOf(c);
        if (rules.inContext && !isOpen) {
            const next = characters[place + 1];
            const leadsConsonant = next && roleOf(next) === "letter" && !isVowel(next);
            if (c === rules.okina && (!hasBase || isVowel(found.at(-1)))) role = "letter";
            if (rules.prenasals.includes(c) && leadsConsonant) hasBase = false;
        }
        if (role !== "prosody" && (isOpen || (hasBase && role === "modifier"))) {
            found[found.length - 1] += c;
        } else {
            found.push(c);
            hasBase = false;
        }
        hasBase ||= role === "letter";
        isOpen = c === rules.tie || (role === "modifier" && !hasBase);
    }
    return found;
}

const known = new Set(rules.written); // on the tier or off it
const byRespelling = new Map(rules.written.map((s) => [translated(s, rules.respelled), s]));
const mostSegments = Math.max(...rules.written.map((symbol) => segments(symbol).length));

function respelled(symbol) {
    if (!rules.respells || known.has(symbol)) return symbol;
    return byRespelling.get(translated(symbol, rules.respelled)) ?? symbol;
}

function longestKnown(parts) {
    const found = [];
    for (let start = 0, count; start < parts.length; start += count) {
        const joined = () => parts.slice(start, start + count).join("");
        count = Math.min(mostSegments, parts.length - start);
        while (count > 1 && !known.has(joined())) count -= 1;
        found.push(joined());
    }
    return found;
}

/** A word's symbols, whether the model knows them or not. A word is a string, or its symbols. */
export function cut(word) {
    const isList = Array.isArray(word);
    const written = isList ? word.join(" ") : word;
    let text = tidy(written.replace(/\p{Cf}/gu, "").replaceAll("\u035c", rules.tie));
    if (rules.separator) text = text.replaceAll(rules.separator, " ").trim();
    const isWhole = rules.replacesWhole && (isList || text.includes(" "));
    const bare = isList ? (marked) => marked : unmarked;
    text = isWhole ? withWholeReplaced(bare(text)) : bare(withAnyReplaced(text));
    const isCut = isList || isWhole || text.includes(" ");
    const all = isCut ? pieces(text).map(respelled) : longestKnown(segments(text).map(respelled));
    return rules.tier.length ? all.filter((symbol) => rules.tier.includes(symbol)) : all;
}

// Scoring and sampling. Symbol 0 is the boundary, which both starts a word and ends it.

const network = create();

function read(number) {
    const X = new Float64Array(info.symbols.length);
    X[number] = 1;
    return network.step({ X }).prediction;
}

// The probabilities before each symbol and after the last, or null if they cannot be had.
function readAll(symbols) {
    if (symbols.length > rules.longestWord) {
        throw new RangeError(`A word may have at most ${rules.longestWord} symbols.`);
    }
    if (!symbols.every((symbol) => symbolNumbers.has(symbol))) return null;
    network.reset();
    return [0, ...symbols.map((symbol) => symbolNumbers.get(symbol))].map(read);
}

/** For each symbol and the word's end, its `symbol` and its `surprisal` in bits. Or null. */
export function surprisals(word) {
    const symbols = cut(word);
    const chances = symbols.length ? readAll(symbols) : null;
    const steps = chances?.map((each, place) => ({
        symbol: symbols[place] ?? info.symbols[0],
        surprisal: -Math.log2(each[symbolNumbers.get(symbols[place]) ?? 0]),
    }));
    return steps?.every((step) => Number.isFinite(step.surprisal)) ? steps : null;
}

/** The natural logarithm of the word's probability. It is null if a symbol is unknown. */
export function score(word) {
    return surprisals(word)?.reduce((sum, step) => sum - step.surprisal * Math.LN2, 0) ?? null;
}

/** Each `symbol` that may come next, with its `probability`, the likeliest first. Or null. */
export function predict(prefix = "") {
    const chances = readAll(cut(prefix))?.at(-1);
    if (!chances) return null;
    const rows = info.symbols.map((symbol, number) => ({ symbol, probability: chances[number] }));
    return rows.sort((a, b) => b.probability - a.probability);
}

/** Draws `n` words. `random` gives numbers from 0 up to 1. At a temperature of 0 nothing is random. */
export function sample(n = 10, options = {}) {
    refuseUnknown(options, ["prefix", "temperature", "maxLength", "random"], "sample");
    const { prefix = "", temperature = 1, maxLength = 50, random = Math.random } = options;
    const start = cut(prefix);
    if (!(temperature >= 0)) throw new RangeError("The temperature must be 0 or more.");
    const unknown = start.find((symbol) => !symbolNumbers.has(symbol));
    if (unknown) throw new RangeError(`The prefix has the unknown symbol ${unknown}.`);
    return Array.from({ length: n }, () => {
        const word = [...start];
        let chances = readAll(start).at(-1);
        while (word.length < maxLength) {
            if (!word.length) chances[0] = 0; // a word has at least one symbol
            const number = drawn(chances, temperature, random);
            if (!number) break;
            word.push(info.symbols[number]);
            chances = read(number);
        }
        return word.join(rules.isSpaced ? " " : "");
    });
}

function drawn(chances, temperature, random) {
    const most = Math.max(...chances);
    if (!(most > 0)) throw new RangeError("The network overflows, so it gives no probabilities.");
    if (!temperature) return chances.indexOf(most);
    let total = 0;
    const cumulative = chances.map((chance) => (total += (chance / most) ** (1 / temperature)));
    const mark = random() * total;
    return cumulative.findIndex((sum) => sum > mark);
}
