// The page of one executor.
import { action } from "./actions.js";
import { get, pathOf, post } from "./api.js";
import { charts } from "./charts.js";
import { el, show } from "./dom.js";
import * as format from "./format.js";
import { historyCard } from "./history.js";
import { canaryCard, instancesCard } from "./instances.js";
import { card, empty, estimateOf, findings, health, kindOf, mostThreads, tile } from "./parts.js";
import { failedCard, runningCard } from "./tasks.js";
import { tuningForm } from "./tuning.js";

const MOST_FAILED = 1000;

function pauseButton({ name, handler, state, reason }) {
    if (!handler || handler === "embedded") return null;
    if (state === "paused" && reason === "paused by an operator")
        return action("Resume", {
            request: () => post(`${pathOf(name)}/resume`),
            done: "Resumed.",
        });
    return action("Pause", {
        ask: [`Pause ${name}?`, "Running tasks finish and new ones are accepted, but none starts."],
        request: () => post(`${pathOf(name)}/pause`),
        done: "Paused.",
    });
}

const heading = (executor, doctor) => [
    el("h1", executor.name), health(executor, doctor),
    el("span.faint", kindOf(executor), executor.reason && ` · ${executor.reason}`),
    el("div.tools", pauseButton(executor)),
];

function figures(executor, doctor) {
    const { waiting, drain_ms: drain } = estimateOf(executor, doctor);
    const clears = drain === null ? "not clearing" : `clear in ${format.duration(drain)}`;
    const later = executor.delayed + executor.behind_key;
    const rest = later ? `${format.count(later)} delayed or behind a key` : "Nothing is queued";
    return [
        tile("Busy threads", [executor.active, mostThreads(executor)].map(format.count).join(" / "),
            `${format.count(executor.threads)} started`),
        tile("Waiting", format.count(waiting), waiting ? clears : rest,
            waiting && drain === null ? "warning" : ""),
        tile("Completed", `${format.rate(executor.completion_rate)}/s`,
            `${format.rate(executor.arrival_rate)}/s arriving`),
        tile("Wait p95", format.duration(executor.recent_wait?.p95_ms), "over the last minute"),
        tile("Run p95", format.duration(executor.recent_run_time?.p95_ms), "over the last minute"),
    ];
}

export function executorPage(name) {
    const [head, tiles, found] = [el("div.heading"), el("div.tiles"), el("div")];
    const [lists, side, absent] = [el("div.stack"), el("div"), el("div")];
    const [graphs, form] = [charts(), tuningForm(name)];
    const body = el("div.stack", { hidden: "" }, head, tiles, el("div.columns",
        el("div.stack.upper", found, graphs.root), el("div.stack.side", form.root, side), lists));
    let limit = 5;

    function showMore() {
        limit = Math.min(limit * 4, MOST_FAILED);
        dispatchEvent(new Event("refresh"));
    }

    async function refresh(status) {
        const executor = status.executors.find((each) => each.name === name);
        show(absent, !executor && card(name, null, empty("There is no such executor.")));
        if (!executor) {
            body.hidden = true;
            return;
        }
        const part = (path, query) => get(`${pathOf(name)}/${path}`, query);
        const [doctor, series, { running }, failed, history] = await Promise.all([
            part("doctor"), part("series"), part("running"),
            part("tasks", { state: "failed", limit }), part("history", { limit: 10 }),
        ]);
        if (!body.isConnected) return;
        body.hidden = false;
        show(head, heading(executor, doctor));
        show(tiles, figures(executor, doctor));
        show(found, doctor.findings.length > 0 &&
            el("section.card", findings(doctor.findings, { extra: form.offer })));
        graphs.draw(series);
        form.root.hidden = !executor.settings;
        if (executor.settings) form.update(executor);
        show(side, runningCard(executor, running));
        const hasMore = failed.next && limit < MOST_FAILED;
        show(lists,
            executor.canary && canaryCard(executor),
            executor.handler === "embedded"
                ? instancesCard(executor)
                : failedCard(executor, failed.tasks, hasMore && showMore),
            historyCard(history, name));
    }

    return { title: name, root: el("div", absent, body), refresh, close: graphs.close };
}
