#!/usr/bin/env node
// A worker that upper-cases its payload. Run it with `worker: [node, upper.js]`.
"use strict";
const fs = require("node:fs");

async function handle(payload) {
  return payload.toString().toUpperCase();
}

function read(length) {
  const bytes = Buffer.alloc(length);
  for (let done = 0, got; done < length; done += got) {
    got = fs.readSync(3, bytes, done, length - done);
    if (got === 0) process.exit(0);
  }
  return bytes;
}

(async () => {
  fs.writeFileSync(4, "READY\n");
  for (;;) {
    let header = ""; // TASK id attempt budget-ms length
    while (!header.endsWith("\n")) header += read(1);
    const payload = read(Number(header.split(" ")[4]));
    const [verdict, text] = await handle(payload)
      .then((result) => ["OK", result], (error) => ["RETRY", `${error}`]);
    fs.writeFileSync(4, `${verdict} ${Buffer.byteLength(text)}\n${text}`);
  }
})();
