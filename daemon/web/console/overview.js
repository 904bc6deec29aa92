// The page of all executors.
import { get, pathOf } from "./api.js";
import { el, show } from "./dom.js";
import * as format from "./format.js";
import {
    badge, card, empty, estimateOf, findings, health, kindOf, linkTo, meter, mostThreads, table,
    tile,
} from "./parts.js";

const TREND_LIFE_MS = 5000;
const TREND_STEP = 5; // seconds to a point

function sparkline(series) {
    const points = [];
    for (let i = 0; series && i < series.at.length; i += TREND_STEP)
        points.push(Math.max(...series.queued.slice(i, i + TREND_STEP),
            ...series.backlog.slice(i, i + TREND_STEP)));
    const top = Math.max(10, ...points);
    const line = points.map((value, x) => `${x},${(29 - (27 * value) / top).toFixed(1)}`).join(" ");
    const last = Math.max(points.length - 1, 1);
    return el("svg.sparkline",
        { viewBox: `0 0 ${last} 30`, preserveAspectRatio: "none", "aria-hidden": "true" },
        line && el("path.area", { d: `M0,30 ${line} ${last},30` }),
        line && el("path", { d: `M${line}` }));
}

function totals(executors, doctor) {
    const sum = (figure) => executors.reduce((total, each) => total + figure(each), 0);
    const troubled = new Set(doctor.findings
        .filter((finding) => finding.executor && finding.severity !== "info")
        .map((finding) => finding.executor)).size;
    const failed = sum((each) => each.failed_kept);
    const oldest = executors.reduce((most, each) => Math.max(most, each.oldest_wait_ms), 0);
    return [
        tile("Executors", format.count(executors.length),
            troubled ? `${format.count(troubled)} with findings` : "No findings",
            troubled ? "warning" : ""),
        tile("Busy threads", format.count(sum((each) => each.active)),
            `of at most ${format.count(sum(mostThreads))}`),
        tile("Waiting", format.count(sum((each) => estimateOf(each, doctor).waiting)),
            oldest ? `the oldest for ${format.duration(oldest)}` : "Nothing is queued"),
        tile("Completed", `${format.rate(sum((each) => each.completion_rate))}/s`,
            `${format.rate(sum((each) => each.arrival_rate))}/s arriving`),
        tile("Failed tasks", format.count(failed),
            failed ? "await an operator" : "None kept", failed ? "critical" : ""),
    ];
}

const countOrNone = (number) => (number ? format.count(number) : el("span.faint", format.NONE));

function executorTable(executors, doctor, trends) {
    return table([
        ["Executor", (each) => [linkTo(each.name), el("small", kindOf(each))], "subject"],
        ["State", (each) => [health(each, doctor), each.canary && badge("info", "Canary"),
            each.pending && badge("plain", "Resize held")], "badges"],
        ["Busy threads", (each) => meter(each.active, each.threads, mostThreads(each)), "extra"],
        ["Waiting", (each) => countOrNone(estimateOf(each, doctor).waiting), "number"],
        ["Last 5 minutes", (each) => sparkline(trends.get(each.name)?.series), "spare.trend"],
        ["In/s", (each) => format.rate(each.arrival_rate), "number.spare"],
        ["Out/s", (each) => format.rate(each.completion_rate), "number.extra"],
        ["Wait p95", (each) => format.duration(each.recent_wait?.p95_ms), "number.extra"],
        ["Rejected", (each) => countOrNone(each.rejected + each.discarded), "number.spare"],
        ["Failed", (each) => countOrNone(each.failed_kept), "number.extra"],
    ], executors);
}

function resourceTable(resources) {
    return table([
        ["Resource", (each) => [el("b", each.name), each.limit !== each.configured &&
            el("small", `overridden; the config says ${each.configured}`)]],
        ["In use", (each) => meter(each.in_use, 0, each.limit)],
        ["Shared by", (each) => each.executors.map((name, i) => [i ? ", " : "", linkTo(name)])],
    ], resources);
}

function hostTable(hosts) {
    const newest = Math.max(...hosts.map((each) => each.revision));
    return table([
        ["Host", (each) => [el("b", each.name), el("small", each.socket)], "subject"],
        ["State", (each) => [each.this && badge("info", "This host"),
            each.revision < newest && badge("warning", "Behind")], "badges"],
        ["Revision", (each) => String(each.revision), "number"],
        ["Version", (each) => each.version, "extra"],
        ["Since", (each) => format.moment(each.started_at), "spare"],
    ], hosts);
}

export function overviewPage() {
    const [tiles, list, found, shared] = [el("div.tiles"), el("div"), el("div"), el("div")];
    const fleet = el("div.hosts");
    const trends = new Map();

    // Only for the rows on screen, since there may be thousands.
    async function refreshTrends(executors) {
        const lines = list.querySelectorAll(".sparkline");
        await Promise.all(executors.map(async ({ name }, i) => {
            const box = lines[i].getBoundingClientRect();
            const fresh = performance.now() < trends.get(name)?.until;
            if (fresh || !box.width || box.bottom < 0 || box.top > innerHeight) return;
            const series = await get(`${pathOf(name)}/series`).catch(() => null);
            trends.set(name, { series, until: performance.now() + TREND_LIFE_MS });
        }));
    }

    async function refresh({ executors, resources, hosts }) {
        const doctor = await get("doctor");
        const showList = () => show(list, card("Executors", null, executors.length
            ? executorTable(executors, doctor, trends)
            : empty("No executors yet. Add one under executors: in the config file.")));
        show(tiles, totals(executors, doctor));
        showList();
        show(found, doctor.findings.length > 0 &&
            card("Findings", null, findings(doctor.findings, { named: true })));
        show(shared, resources.length > 0 && card("Resources", null, resourceTable(resources)));
        show(fleet, hosts?.length > 0 && card("Hosts", null, hostTable(hosts)));
        await refreshTrends(executors);
        showList();
    }

    const root = el("div.stack", tiles, list, found, shared, fleet);
    return { title: "Executors", root, refresh };
}
