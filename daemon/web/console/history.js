// Who changed what, with the way back.
import { action } from "./actions.js";
import { get, post } from "./api.js";
import { el, show } from "./dom.js";
import * as format from "./format.js";
import { card, empty, linkTo, table } from "./parts.js";

const MOST_CHANGES = 12;
const EFFECT = "It takes effect at once, as an override, and does not edit the config file.";

function changeLine(change, named) {
    const values = change.key === "executor"
        ? `${change.after === "added" ? "added to" : "removed from"} the config`
        : [el("code", change.key), " ", el("span.faint", change.before ?? "none", " → "),
            change.after ?? "none"];
    return el("div", named && change.executor && [linkTo(change.executor), " "], values,
        change.canary && el("span.faint", " on the canary"));
}

function changeLines({ changes }, named) {
    if (!changes.length) return el("span.faint", "The first config");
    return [changes.slice(0, MOST_CHANGES).map((change) => changeLine(change, named)),
        changes.length > MOST_CHANGES && el("small", `and ${changes.length - MOST_CHANGES} more`)];
}

function origin(entry) {
    const source = entry.returned_to ? `rollback to ${entry.returned_to}` : entry.source;
    const user = entry.user ? `user ${entry.user}` : "root";
    return [source, entry.user !== null && el("span.faint", ` by ${user}`)];
}

// Without `executor`, for all of them.
export function historyCard(entries, executor) {
    const latest = entries.find((entry) => entry.revision)?.revision;
    const whom = executor ?? "every executor";
    const rollBack = ({ revision }) => revision && revision < latest && action("Roll back to this", {
        ask: [`Return ${whom} to revision ${revision}?`, EFFECT],
        request: () => post("rollback", { revision, executor }),
        done: `Returned to revision ${revision}.`,
    });
    const undo = latest > 1 && action("Undo latest", {
        ask: [`Undo the latest change${executor ? ` to ${executor}` : ""}?`,
            `If a canary is open, this withdraws it. ${EFFECT}`],
        request: () => post("rollback", { executor }),
        done: "Undone.",
    });
    return card("History", undo, !entries.length ? empty("No changes yet.") : table([
        ["Revision", (entry) => entry.revision ?? el("span.faint", format.NONE), "tight"],
        ["When", (entry) => format.moment(entry.changed_at), "tight.extra"],
        ["Change", (entry) => changeLines(entry, !executor), "text"],
        ["Source", origin, "extra"],
        ["", rollBack, "buttons"],
    ], entries));
}

export function historyPage() {
    const root = el("div");
    const refresh = async () => show(root, historyCard(await get("history", { limit: 200 })));
    return { title: "History", root, refresh };
}
