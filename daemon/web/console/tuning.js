// The tuning form. A field follows the daemon until it is edited, and only edits are sent.
import { action, attempt } from "./actions.js";
import { pathOf, post } from "./api.js";
import { el, show } from "./dom.js";
import * as format from "./format.js";

const KEYS = ["core", "max", "queue", "grow_after", "keep_alive", "timeout"];

const input = (name, placeholder) => el("input",
    { name, placeholder, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });

// A value may have spaces, as in rate=30 per minute.
const pairsOf = (text) => text.trim().split(/\s+(?=[\w.]+=)/).filter(Boolean).map((pair) => {
    const [key, ...value] = pair.split("=");
    return [key, value.join("=")];
});

const flattened = (settings) => Object.entries(settings).flatMap(([key, value]) =>
    value?.constructor === Object
        ? Object.entries(value).map(([member, inner]) => [`${key}.${member}`, inner])
        : [[key, value]]);

export function tuningForm(name) {
    const fields = new Map(KEYS.map((key) => [key, input(key)]));
    const others = input("others", "retry.attempts=5 rate=100/s");
    const canary = input("canary", "All, or 25% or web-1,web-2");
    const canaryLabel = el("label.wide", "Instances", canary);
    const force = el("input", { type: "checkbox", name: "force" });
    const [tools, notes, all] = [el("div.tools"), el("div.notes"), el("dl")];
    const outcome = el("div.outcome", { role: "status" });
    const form = el("form",
        [...fields].map(([key, field]) => el("label", key, field)),
        el("label.wide", "Other settings", others), canaryLabel,
        el("label.wide.check", force, "Skip the cooldown and steps"),
        el("button.primary.wide", "Apply"), outcome);

    const isEdited = (field) => field.value !== field.defaultValue;

    form.onsubmit = async (event) => {
        event.preventDefault();
        const edits = [...fields].filter(([, field]) => isEdited(field))
            .map(([key, field]) => [key, field.value]).concat(pairsOf(others.value));
        const query = { canary: canary.value.trim(), force: force.checked };
        const { tone, text } = !edits.length && !query.canary && !query.force
            ? { tone: "plain", text: "Change a value first." }
            : await attempt(() => post(`${pathOf(name)}/tune`, query, Object.fromEntries(edits)),
                "Applied.");
        show(outcome, el(`p.${tone}`, text));
        if (tone !== "critical") form.reset();
    };

    function update({ settings, overrides, pending, autoscale, handler }) {
        for (const [key, field] of fields) {
            const edited = isEdited(field);
            const aboutToBeReplaced = field === document.activeElement &&
                field.selectionEnd > field.selectionStart;
            field.defaultValue = settings[key] ?? "none";
            if (!edited && isEdited(field)) field.value = field.defaultValue;
            if (!edited && aboutToBeReplaced) field.select();
            field.parentNode.classList.toggle("overridden", key in overrides);
        }
        canaryLabel.hidden = handler !== "embedded";
        const overridden = Object.keys(overrides).length > 0;
        show(tools, overridden && action("Reset", {
            ask: [`Return ${name} to the config file's settings?`,
                `This ends ${format.settings(overrides)}.`],
            request: () => post(`${pathOf(name)}/reset`),
            done: "The overrides are ended.",
        }));
        show(notes,
            pending && el("p.warning", `Core ${pending.core}, max ${pending.max} follows in `,
                `${format.duration(pending.in_ms)}: ${pending.reason}`),
            overridden && el("p", "Overriding the file: ", el("code", format.settings(overrides))),
            autoscale && el("p", `Autoscale: ${autoscale}`));
        show(all, flattened(settings).map(([key, value]) =>
            [el("dt", key), el("dd", String(value ?? "none"))]));
    }

    // Offers to fill in what a finding's command would tune.
    function offer({ command }) {
        const start = `executorctl tune ${name} `;
        const words = command.slice(start.length).replace(/ ?--force/, "");
        if (!command.startsWith(start) || !/^([\w.]+=[\w./+]+ ?)*$/.test(words)) return null;
        function onclick() {
            form.reset();
            const rest = pairsOf(words).filter(([key]) => !fields.has(key));
            for (const [key, value] of pairsOf(words))
                if (fields.has(key)) fields.get(key).value = value;
            others.value = format.settings(Object.fromEntries(rest));
            force.checked = command.includes("--force");
            form.querySelector("button").focus();
        }
        return el("button", { onclick }, "Fill in the form");
    }

    const root = el("section.card.tuning", el("header", el("h2", "Tune"), tools), form, notes,
        el("details", el("summary", "All settings"), all));
    return { root, update, offer };
}
