// Requests to the daemon. Paths are relative, so that a proxy can put the console under a prefix.

export class Refusal extends Error {
    constructor(status, text) {
        super(text);
        this.status = status;
    }
}

async function send(method, path, query, body) {
    const given = Object.entries(query ?? {}).filter(([, value]) => (value ?? "") !== "");
    const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
        method,
        headers: { Authorization: `Bearer ${localStorage.getItem("executord-key")}` },
        body: body && JSON.stringify(body),
        // A change may take long, and giving up on it would not undo it.
        signal: method === "GET" ? AbortSignal.timeout(10000) : null,
    });
    if (!response.ok) {
        const refusal = await response.json().catch(() => ({ error: response.statusText }));
        throw new Refusal(response.status, refusal.error);
    }
    return response;
}

export const get = async (path, query) => (await send("GET", path, query)).json();
export const post = async (path, query, body) => (await send("POST", path, query, body)).json();
export const getBytes = async (path) => (await send("GET", path)).blob();
// A browser would resolve the segments . and .., even if they were encoded.
export const pathOf = (name) => `executors/${encodeURIComponent(name).replace(/^\.\.?$/, "~$&")}`;
