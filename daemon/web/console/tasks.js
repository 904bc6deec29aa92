// An executor's running and failed tasks.
import { action, openDialog } from "./actions.js";
import { getBytes, pathOf, post } from "./api.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { card, empty, table } from "./parts.js";

const MOST_RUNNING = 5;
const MOST_PAYLOAD = 65536;

async function showTask(task) {
    const payload = await getBytes(`tasks/${task.id}/payload`);
    const cut = payload.size > MOST_PAYLOAD ? `, cut to ${format.count(MOST_PAYLOAD)}` : "";
    openDialog(`Task ${task.id}`, el("div",
        el("h3", `Error after ${format.plural(task.attempts, "attempt")}`), el("pre", task.error),
        task.key && [el("h3", "Key"), el("pre", task.key)],
        el("h3", `Payload (${format.plural(payload.size, "byte")}${cut})`),
        el("pre", await payload.slice(0, MOST_PAYLOAD).text())));
}

// `showMore` is left out if no more can be listed.
export function failedCard(executor, tasks, showMore) {
    const { name, failed_kept: kept } = executor;
    const retryAll = kept > 0 && action("Retry all", {
        ask: [`Retry every failed task of ${name}?`,
            `There ${kept === 1 ? "is" : "are"} ${format.count(kept)} now.`],
        request: () => post(`${pathOf(name)}/retry`),
        done: "The failed tasks are queued again.",
    });
    const buttons = (task) => task.durable && [
        action("Inspect", { request: () => showTask(task) }),
        action("Retry", {
            request: () => post(`tasks/${task.id}/retry`),
            done: `Task ${task.id} is queued again.`,
        }),
    ];
    const title = ["Failed tasks", kept > 0 && el("span.count", format.count(kept))];
    return card(title, retryAll, !tasks.length ? empty("No failed task is kept.") : table([
        ["Task", (task) => String(task.id), "tight"],
        ["Failed at", (task) => format.moment(task.finished_at), "tight.extra"],
        ["Attempts", (task) => task.attempts, "number.tight.extra"],
        ["Error", (task) => el("code.error", task.error), "text"],
        ["", buttons, "buttons"],
    ], tasks), showMore && el("footer", el("button", { onclick: showMore }, "Show more")));
}

export function runningCard(executor, running) {
    const embedded = executor.handler === "embedded";
    const more = running.length > MOST_RUNNING &&
        el("span.faint", `the longest ${MOST_RUNNING} of ${format.count(running.length)}`);
    return card("Running", more, !running.length ? empty("Nothing is running.") : table([
        embedded ? ["Instance", (busy) => busy.instance] : ["Task", (busy) => String(busy.task)],
        embedded ? ["Thread", (busy) => busy.thread, "number"]
            : ["Attempt", (busy) => busy.attempt, "number"],
        ["Process", (busy) => busy.pid, "number"],
        ["For", (busy) => [format.duration(busy.running_ms),
            busy.waits_for_task && el("small", "waits for a task")], "number"],
    ], running.slice(0, MOST_RUNNING)));
}
