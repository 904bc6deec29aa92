// Chooses the page by the address, and keeps it fresh while it is visible.
import { get, Refusal } from "./api.js";
import { el, show } from "./dom.js";
import { executorPage } from "./executor.js";
import { historyPage } from "./history.js";
import { overviewPage } from "./overview.js";
import { badge } from "./parts.js";

const INTERVAL_MS = 1000;

let page, timer, refreshing = false, outdated = false;

function report(state, detail, trouble) {
    show(document.getElementById("daemon"), el("span.faint", detail), state);
    show(document.getElementById("trouble"), trouble);
}

function reportStatus({ version, revision, stopping, config_error: configError }) {
    document.body.classList.remove("stale");
    report(stopping ? badge("warning", "Stopping") : badge("good", "Live"),
        `${version} · revision ${revision}`,
        configError && el("p.warning", el("b", "The config file is not in force. "), configError));
}

function reportFailure(error) {
    const signedOut = error.status === 401;
    const advice = signedOut
        ? ["This session has ended. For a new link, run ", el("code", "executorctl console"), "."]
        : [error instanceof Refusal ? error.message : "The daemon does not answer",
            ". What you see is out of date."];
    document.body.classList.add("stale");
    report(badge("critical", signedOut ? "Signed out" : "Offline"), "", el("p.critical", advice));
}

// One at a time, so that an old answer never replaces a newer one.
async function refresh() {
    clearTimeout(timer);
    outdated = refreshing;
    if (refreshing || document.hidden) return;
    refreshing = true;
    const start = performance.now();
    try {
        const status = await get("executors");
        await page.refresh(status);
        reportStatus(status);
    } catch (error) {
        reportFailure(error);
        if (!(error instanceof Refusal)) console.error(error);
    }
    refreshing = false;
    // A daemon that is slow to answer is asked less often.
    const spent = performance.now() - start;
    timer = setTimeout(refresh, outdated ? 0 : Math.max(INTERVAL_MS - spent, spent));
}

function navigate() {
    const [, section, name] = location.hash.split("/");
    page?.close?.();
    if (section === "executors" && name) page = executorPage(name);
    else page = section === "history" ? historyPage() : overviewPage();
    document.title = `${page.title} · executord`;
    document.querySelectorAll("nav a").forEach((link) => {
        link.ariaCurrent = (link.hash === "#/history") === (section === "history") ? "page" : null;
    });
    document.getElementById("page").replaceChildren(page.root);
    refresh();
}

addEventListener("hashchange", navigate);
addEventListener("refresh", refresh);
document.addEventListener("visibilitychange", refresh);
navigate();
