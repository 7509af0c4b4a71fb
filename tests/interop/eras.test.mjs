// The SDKs' clients of both eras, through the bridge to real servers of both eras.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { ANSWERS, CAPABILITIES, answeringClient, callWithProgress } from "./person.mjs";
import * as servers from "./servers/index.mjs";
import { connect, said, startServer, until } from "./support.mjs";

const NOTE = "note://welcome";

/** `mode` is "auto" for a host that tries `server/discover` and falls back to `initialize`. */
function modernHost(t, url, mode = { pin: "2026-07-28" }) {
  const client = new Client({ name: "interop", version: "1" }, { capabilities: CAPABILITIES, versionNegotiation: { mode } });
  for (const [method, answer] of Object.entries(ANSWERS)) client.setRequestHandler(method, () => answer);
  client.heard = [];
  client.fallbackNotificationHandler = async ({ method }) => void client.heard.push(method);
  return connect(t, ["--url", url], { client, Transport: StdioClientTransport });
}

const hosts = {
  legacy: {
    start: (t, url) => connect(t, ["--url", url], { client: answeringClient() }),
    subscribe: (client) => client.subscribeResource({ uri: NOTE }),
    call: (client, params, options) => client.callTool(params, undefined, options),
  },
  modern: {
    start: modernHost,
    subscribe: (client) => client.listen({ toolsListChanged: true, resourceSubscriptions: [NOTE] }),
    call: (client, params, options) => client.callTool(params, options),
  },
};

const echo = async (client, message) => said(await client.callTool({ name: "echo", arguments: { message } }));

async function hearsChanges(client) {
  client.heard.length = 0;
  await until("change notifications", async () => {
    await client.callTool({ name: "announce" });
    return ["tools/list_changed", "resources/updated"].every((change) => client.heard.includes(`notifications/${change}`));
  });
}

for (const [era, host] of Object.entries(hosts)) {
  test(`a ${era} host uses a server that speaks only 2026-07-28`, async (t) => {
    const server = await startServer(t, ...servers.modern);
    const client = await host.start(t, server.url);

    await t.test("arguments travel in headers too, even before any list", async () => {
      for (const message of ["plain", " 世界\r\nX-Not: a header "]) assert.equal(await echo(client, message), message);
    });
    await t.test("it learns the server's name, tools and resources", async () => {
      assert.equal(client.getServerVersion().name, "modern");
      assert.equal((await client.listTools()).tools.length, 5);
      assert.equal((await client.readResource({ uri: NOTE })).contents[0].text, "ようこそ");
    });
    await t.test("progress comes before the result", async () => {
      assert.deepEqual((await callWithProgress(client, { name: "count", arguments: { to: 3 } })).progress, [1, 2, 3]);
    });
    await t.test("it answers elicitation, sampling and roots in one call", async () => {
      assert.equal(said(await client.callTool({ name: "interview" })), "Ada, Festina lente, file:///maps, second round");
    });
    await t.test("its cancellation reaches the tool", async () => {
      const cancel = new AbortController();
      const ended = assert.rejects(host.call(client, { name: "hang" }, { signal: cancel.signal }));
      await until("start of the tool", () => server.output.includes("hanging"));
      cancel.abort();
      await Promise.all([ended, until("cancellation", () => server.output.includes("cancelled"))]);
    });
    await t.test("it hears of changes, also after a restart", async () => {
      await host.subscribe(client);
      await hearsChanges(client);
      await server.kill();
      await server.start();
      await hearsChanges(client);
    });
  });
}

test("a modern host uses Python's server", async (t) => {
  const server = await startServer(t, ...servers.pythonHttp);
  assert.equal(await echo(await modernHost(t, server.url), "世界"), "世界");
});

test("a modern host uses rmcp's server", async (t) => {
  const client = await modernHost(t, (await startServer(t, ...servers.rmcp)).url);
  assert.equal(said(await client.callTool({ name: "new_mindmap" })), "OK");
});

for (const [transport, launch] of [["Streamable HTTP", servers.everything], ["HTTP+SSE", servers.everythingSse]]) {
  test(`a host that tries server/discover first falls back to a legacy server over ${transport}`, async (t) => {
    const client = await modernHost(t, (await startServer(t, ...launch)).url, "auto");
    assert.equal(client.getNegotiatedProtocolVersion(), "2025-11-25");
    assert.equal(await echo(client, "hello"), "Echo: hello");
  });
}

test("a server that changes era in a restart is followed, both ways", async (t) => {
  const server = await startServer(t, ...servers.everything);
  const client = await hosts.legacy.start(t, server.url);
  assert.equal(await echo(client, "hello"), "Echo: hello");
  for (const [[command], expected] of [[servers.modern, "hello"], [servers.everything, "Echo: hello"]]) {
    await server.kill();
    await server.start(command);
    assert.equal(await echo(client, "hello"), expected);
  }
});
