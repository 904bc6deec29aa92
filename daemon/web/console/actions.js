// Buttons that change something: the question before, and the notice after.
import { Refusal } from "./api.js";
import { el, show } from "./dom.js";

const NOTICE_MS = 6000;
let noticeEnd;

function notify(tone, text) {
    const notice = document.getElementById("notice");
    show(notice, el(`p.${tone}`, text));
    clearTimeout(noticeEnd);
    noticeEnd = setTimeout(() => show(notice), NOTICE_MS);
}

// Resolves to whether the button named `verb` was pressed. Each question has its own element,
// since a dialog's close event can come after the next one has opened.
export function openDialog(title, content, verb) {
    const buttons = el("form", { method: "dialog" },
        el("button", verb ? "Cancel" : "Close"),
        verb && el("button.primary", { value: "yes" }, verb));
    const dialog = el("dialog", { "aria-label": title }, el("h2", title), content, buttons);
    document.body.append(dialog);
    dialog.showModal();
    return new Promise((resolve) => {
        dialog.onclose = () => {
            dialog.remove();
            resolve(dialog.returnValue === "yes");
        };
    });
}

// Runs a request, and says how it went: {tone, text}.
export async function attempt(request, done) {
    try {
        const reply = await request();
        if (reply?.code === "HELD") return { tone: "warning", text: `Held ${reply.detail}` };
        return { tone: "good", text: done };
    } catch (error) {
        const unknown = "The daemon did not answer, so the outcome is unknown.";
        return { tone: "critical", text: error instanceof Refusal ? error.message : unknown };
    } finally {
        dispatchEvent(new Event("refresh"));
    }
}

// `ask` is a question and its explanation, for a change that is not small.
export function action(label, { request, done, ask }) {
    async function onclick() {
        if (ask && !(await openDialog(ask[0], el("p", ask[1]), label))) return;
        const { tone, text } = await attempt(request, done);
        if (text) notify(tone, text);
    }
    return el("button", { type: "button", onclick }, label);
}
