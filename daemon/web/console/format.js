// Figures as people read them.

export const NONE = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const UNITS = [[86400000, "d"], [3600000, "h"], [60000, "min"], [1000, "s"], [1, "ms"]];

export const count = (number) => whole.format(number);
export const short = (number) => rough.format(number);
export const rate = (number) => (number < 10 ? String(+number.toFixed(1)) : count(number));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(ms) {
    if ((ms ?? null) === null) return NONE;
    const [size, unit] = UNITS.find(([least]) => ms >= least) ?? UNITS.at(-1);
    return `${ms < 1 ? +ms.toFixed(2) : rate(ms / size)} ${unit}`;
}

export const clock = (ms) => new Date(ms).toLocaleTimeString([], { hourCycle: "h23" });

export function moment(ms) {
    const date = new Date(ms);
    if (date.toDateString() === new Date().toDateString()) return clock(ms);
    return `${date.toLocaleDateString([], { dateStyle: "medium" })} ${clock(ms)}`;
}

export const settings = (object) =>
    Object.entries(object).map(([key, value]) => `${key}=${value ?? "none"}`).join(" ");
