// The pieces that pages share.
import { el } from "./dom.js";
import * as format from "./format.js";

export const linkTo = (name) =>
    el("a.name", { href: `#/executors/${encodeURIComponent(name)}` }, name);
export const badge = (tone, text) => el(`span.badge.${tone}`, text);
export const empty = (text) => el("p.empty", text);

export const card = (title, tools, ...content) =>
    el("section.card", el("header", el("h2", title), el("div.tools", tools)), content);

export const tile = (label, value, note, tone = "") =>
    el(`div.tile.${tone}`, el("span", label), el("strong", value), el("small", note));

// A column is [heading, the cell of a row, classes]. As the screen narrows, the columns of the
// class "spare" go, and then those of "extra".
export function table(columns, rows) {
    const row = (item) =>
        el("tr", columns.map(([, cell, kind = ""]) => el(`td.${kind}`, cell(item))));
    return el("div.scroll", el("table",
        el("thead", el("tr", columns.map(([heading, , kind = ""]) => el(`th.${kind}`, heading)))),
        el("tbody", rows.map(row))));
}

// Of `most` places, `open` exist and `busy` are in use.
export function meter(busy, open, most) {
    const share = (amount) => `${100 * Math.min(amount / (most || 1), 1)}%`;
    const part = (kind, amount) => el(`rect.${kind}`, { width: share(amount), height: "100%" });
    return el("div.meter",
        el("svg", { "aria-hidden": "true" }, part("open", open), part("busy", busy)),
        el("span", format.count(busy), el("span.faint", ` / ${format.count(most)}`)));
}

export const mostThreads = (executor) =>
    executor.handler === "embedded"
        ? executor.instances.reduce((sum, instance) => sum + instance.max, 0)
        : executor.max;

export const kindOf = (executor) => [
    executor.handler,
    executor.type,
    executor.handler === "embedded"
        ? format.plural(executor.instances.length, "instance")
        : executor.handler && (executor.durable ? "durable" : "in memory"),
].filter(Boolean).join(" · ");

export const estimateOf = (executor, doctor) =>
    doctor.estimates.find((estimate) => estimate.executor === executor.name) ??
    { waiting: Math.max(executor.queued, executor.backlog), drain_ms: null };

const STATES = {
    paused: ["warning", "Paused"],
    degraded: ["critical", "Degraded"],
    breaker_open: ["critical", "Breaker open"],
    stopping: ["plain", "Stopping"],
    removed: ["plain", "Removed"],
};

export function health(executor, doctor) {
    if (executor.state !== "running") return badge(...STATES[executor.state]);
    const worst = doctor.findings.find((finding) => finding.executor === executor.name)?.severity;
    if (worst === "critical") return badge(worst, "Critical");
    return worst === "warning" ? badge(worst, "Attention") : badge("good", "Healthy");
}

const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));

// `extra` gives what goes beside a finding's command.
export function findings(list, { named, extra }) {
    return list.map((finding) => el(`article.finding.${finding.severity}`,
        el("h3", named && finding.executor && [linkTo(finding.executor), " "], finding.summary,
            el("span.severity", finding.severity)),
        el("p.evidence", finding.evidence,
            finding.instances.length > 0 && ` Instances: ${finding.instances.join(", ")}.`),
        el("p", withCode(finding.advice)),
        finding.command && el("div.command", el("code", finding.command), extra?.(finding))));
}
