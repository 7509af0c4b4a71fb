// Real servers are killed and started again in mid-session, and the same client goes on.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { answeringClient } from "./person.mjs";
import * as servers from "./servers/index.mjs";
import { connect, said, scratchHome, startServer, until } from "./support.mjs";

/** A loaded machine can take longer than the default three seconds to start a server. */
const PATIENT = ["--retries", "300", "--retry-delay", "200"];

async function echo(client, message) {
  assert.match(said(await client.callTool({ name: "echo", arguments: { message } })), new RegExp(message));
}

/** The stand-in forgets its map when killed, so after a restart it holds this node once and nothing else. */
async function addChild(client, topic) {
  await client.callTool({ name: "add_child", arguments: { parent_id: "1", topic } });
  const { children } = JSON.parse(said(await client.callTool({ name: "get_all_nodes" })));
  assert.deepEqual(children.map((child) => child.topic), [topic]);
}

for (const [name, launch, use] of [
  ["TypeScript's server over Streamable HTTP", servers.everything, echo],
  ["TypeScript's server over HTTP+SSE", servers.everythingSse, echo],
  ["TypeScript's 2026-07-28 server", servers.modern, echo],
  ["Python's server over Streamable HTTP", servers.pythonHttp, echo],
  ["Python's server over HTTP+SSE", servers.pythonSse, echo],
  ["rmcp's server", servers.rmcp, addChild],
]) {
  test(`a client outlives ${name}`, async (t) => {
    const server = await startServer(t, ...launch);
    const client = await connect(t, ["--url", server.url, ...PATIENT]);
    await use(client, "before any restart");

    await server.kill();
    await server.start();
    await use(client, "after a restart");

    await server.kill();
    // A call written before the bridge has seen its connections close would rightly fail, as one that may have run.
    await sleep(250);
    await Promise.all([use(client, "during an outage"), server.start()]);
  });
}

for (const [transport, launch] of [["Streamable HTTP", servers.everything], ["HTTP+SSE", servers.everythingSse]]) {
  test(`a call that dies with its server over ${transport} fails, and the next one works`, async (t) => {
    const server = await startServer(t, ...launch);
    const client = await connect(t, ["--url", server.url, ...PATIENT]);
    const { promise: running, resolve: onprogress } = Promise.withResolvers();
    const slow = { name: "trigger-long-running-operation", arguments: { duration: 20, steps: 200 } };
    const failed = assert.rejects(client.callTool(slow, undefined, { onprogress }), { code: -32000, message: /may have run/ });
    await running;
    await server.kill();
    await Promise.all([failed, server.start()]);
    await echo(client, "afterwards");
  });
}

test("a restarted server gets the host's subscription back, and can ask the host again", async (t) => {
  const server = await startServer(t, ...servers.everything);
  const client = await connect(t, ["--url", server.url, ...PATIENT], { client: answeringClient() });
  const ask = async () => assert.match(said(await client.callTool({ name: "trigger-elicitation-request", arguments: {} })), /Ada/);
  await ask();
  await client.subscribeResource({ uri: "demo://resource/dynamic/text/1" });
  await server.kill();
  await server.start();
  await ask();
  await client.callTool({ name: "toggle-subscriber-updates", arguments: {} });
  await until("resource update", () => client.heard.includes("notifications/resources/updated"));
});

test("with --wait a host that starts before the app lists the tools of last time, and calls them later", async (t) => {
  const server = await startServer(t, ...servers.rmcp);
  const start = (home) => connect(t, ["--url", server.url, "--wait", ...PATIENT], { home });
  const home = scratchHome();
  const earlier = await start(home);
  const tools = await earlier.listTools();
  await earlier.close();
  await server.kill();

  const client = await start(home);
  assert.deepEqual(await client.listTools(), tools);
  await server.start();
  await addChild(client, "once the app is open");
});
