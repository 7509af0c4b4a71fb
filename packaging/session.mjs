// Carries one session through an installed command, to a server of its own, and fails unless it is exact.
//
//   node packaging/session.mjs COMMAND [ARGUMENT...]

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

/** @type {Record<string, (params: any) => object>} */
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "echo", version: "1" },
  }),
  "tools/list": () => ({ tools: [{ name: "echo", inputSchema: { type: "object" } }] }),
  "tools/call": (params) => ({ content: [{ type: "text", text: params.arguments.say }] }),
};

const server = createServer(async (request, response) => {
  if (request.method !== "POST") return response.writeHead(405).end();
  const { id, method, params } = JSON.parse(await text(request));
  if (id === undefined) return response.writeHead(202).end();
  const reply = JSON.stringify({ jsonrpc: "2.0", id, result: METHODS[method](params) });
  return response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${reply}\n\n`);
}).listen(0, "127.0.0.1");
await once(server, "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());

const [command, ...args] = process.argv.slice(2);
const child = spawn(command, [...args, "--port", String(port)], { stdio: ["pipe", "pipe", "inherit"], timeout: 60_000 });
const exit = once(child, "exit");
const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

/** @param {object} message */
const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

/** @type {(method: string, params: object) => Promise<any>} */
async function ask(method, params) {
  send({ id: method, method, params });
  const { value, done } = await lines.next();
  assert(!done, `no reply to ${method}`);
  const { id, result, error } = JSON.parse(value);
  assert.deepEqual({ id, error }, { id: method, error: undefined });
  return result;
}

const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "session", version: "1" } };
assert.equal((await ask("initialize", hello)).serverInfo.name, "echo");
send({ method: "notifications/initialized" });
assert.equal((await ask("tools/list", {})).tools[0].name, "echo");
const say = "思维导图 é\r\n".repeat(20_000);
assert.equal((await ask("tools/call", { name: "echo", arguments: { say } })).content[0].text, say);
child.stdin.end();
assert.deepEqual(await exit, [0, null]);
server.close();
console.log(`carried a session: ${[command, ...args].join(" ")}`);
