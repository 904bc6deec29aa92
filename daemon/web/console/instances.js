// The services that have an embedded executor open, and its canary.
import { action } from "./actions.js";
import { pathOf, post } from "./api.js";
import { el } from "./dom.js";
import * as format from "./format.js";
import { badge, card, empty, meter, table } from "./parts.js";

const counted = (heading, field, kind = "number.extra") =>
    [heading, (each) => format.count(each[field]), kind];
const timed = (heading, field, kind = "number") =>
    [heading, (each) => format.duration(each[field]?.p95_ms), kind];

export function instancesCard({ instances }) {
    return card("Instances", null, !instances.length ? empty("No service has it open.") : table([
        ["Instance", (each) => [el("b", each.name), " ", each.canary && badge("info", "Canary"),
            el("small", `pid ${each.pid} · ${format.plural(each.cpus, "CPU")}`)]],
        ["Busy threads", (each) => meter(each.active, each.threads, each.max)],
        counted("Core", "core"),
        counted("Queued", "queued", "number"),
        timed("Wait p95", "queue_wait", "number.extra"),
        counted("Succeeded", "succeeded"),
        counted("Rejected", "rejected"),
    ], instances.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }))));
}

export function canaryCard({ name, canary }) {
    const changes = format.settings(canary.settings);
    const tools = [
        action("Withdraw", {
            ask: [`Withdraw the canary of ${name}?`, "Its instances become like the rest."],
            request: () => post(`${pathOf(name)}/withdraw`),
            done: "The canary is withdrawn.",
        }),
        action("Promote", {
            ask: [`Promote the canary of ${name}?`, `Every instance gets ${changes}.`],
            request: () => post(`${pathOf(name)}/promote`),
            done: "The canary is promoted.",
        }),
    ];
    return card(["Canary ", el("code", changes)], tools, table([
        ["Since its last change", (group) => el("b", group.label)],
        counted("Instances", "instances"),
        counted("Succeeded", "succeeded"),
        counted("Failed", "failed"),
        counted("Rejected", "rejected"),
        timed("Wait p95", "queue_wait"),
        timed("Run p95", "run_time"),
    ], [{ ...canary.canary, label: "Canary" }, { ...canary.rest, label: "The rest" }]));
}
