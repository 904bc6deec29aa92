// node stock_clients.js node-redis|ioredis SOCKET: prints what the client gets, as JSON.
"use strict";
const [library, path] = process.argv.slice(2);

async function nodeRedis() {
    const client = await require("redis").createClient({ socket: { path } }).connect();
    return {
        send: (...words) => client.sendCommand(words),
        batch: (requests) =>
            requests.reduce((multi, words) => multi.addCommand(words), client.multi()).exec(),
        quit: () => client.quit(),
    };
}

async function ioredis() {
    const client = new (require("ioredis"))(path);
    return {
        send: (...words) => client.call(...words),
        batch: async (requests) => {
            const replies = await client.multi(requests.map((words) => ["call", ...words])).exec();
            return replies.map(([error, reply]) => error ?? reply);
        },
        quit: () => client.quit(),
    };
}

async function main() {
    const client = await { "node-redis": nodeRedis, ioredis }[library]();
    const calls = ["a", "b", "c"].map((payload) => ["CALL", "upper", payload]);
    const id = await client.send("SUBMIT", "upper", "hello", "UNIQUE", "k");
    console.log(JSON.stringify({
        result: await client.send("RESULT", String(id)),
        together: await Promise.all(calls.map((words) => client.send(...words))),
        batch: await client.batch(calls),
        error: await client.send("TASK", "0").catch((error) => error.message.split(" ")[0]),
        quit: await client.quit(),
    }));
}

main();
