// The SDK's client gets the same from a real server through the bridge as it does over a direct connection.

import assert from "node:assert/strict";
import { test } from "node:test";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { answeringClient, callWithProgress } from "./person.mjs";
import * as servers from "./servers/index.mjs";
import { connect, said, startServer, until } from "./support.mjs";

const AWKWARD = 'line\nbreak\r\n"quotes" \\ \u2028 世界 🗺️ data: x\n\n';
const call = (name, input = {}) => (client) => client.callTool({ name, arguments: input });
const refusal = (promise) => promise.then(assert.fail, ({ code, message }) => ({ code, message }));

// Each step has a pattern that its outcome must match, so that two equal failures do not pass.
const common = {
  handshake: [(client) => [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()], /tools/],
  ping: [(client) => client.ping(), /^{}$/],
  tools: [(client) => client.listTools(), /"echo"/],
  resources: [(client) => client.listResources(), /"uri"/],
  templates: [(client) => client.listResourceTemplates(), /uriTemplate/],
  prompts: [(client) => client.listPrompts(), /"name"/],
  "awkward text": [call("echo", { message: AWKWARD }), /世界/],
  "a large message": [call("echo", { message: "é".repeat(500_000) }), /é{1000}/],
  "calls at once": [(client) => Promise.all([..."abcdefghijklmnop"].map((message) => call("echo", { message })(client))), /p"/],
  "a failed call": [call("echo"), /"isError":true/],
  "an error": [(client) => refusal(client.readResource({ uri: "missing://resource" })), /"code":-32/],
};

const ofEverything = {
  ...common,
  image: [call("get-tiny-image"), /image\/png/],
  "structured content": [call("get-structured-content", { location: "Chicago" }), /structuredContent/],
  progress: [
    (client) => callWithProgress(client, { name: "trigger-long-running-operation", arguments: { duration: 0.3, steps: 3 } }),
    /\[1,2,3\]/,
  ],
  sampling: [call("trigger-sampling-request", { prompt: "A motto" }), /Festina lente/],
  elicitation: [call("trigger-elicitation-request"), /Ada/],
  roots: [call("get-roots-list"), /file:\/\/\/maps/],
  resource: [(client) => client.readResource({ uri: "demo://resource/static/document/features.md" }), /markdown/],
  prompt: [(client) => client.getPrompt({ name: "args-prompt", arguments: { city: "Kyoto" } }), /Kyoto/],
  completion: [
    (client) => client.complete({ ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "E" } }),
    /Engineering/,
  ],
};

const ofPython = {
  ...common,
  "structured content": [call("add", { a: 2, b: 3 }), /"result":5/],
  progress: [(client) => callWithProgress(client, { name: "count", arguments: { to: 3 } }), /\[1,2,3\]/],
  elicitation: [call("greet"), /Hello, Ada/],
  resource: [(client) => client.readResource({ uri: "square://12" }), /144/],
  prompt: [(client) => client.getPrompt({ name: "review", arguments: { subject: "a map" } }), /Review a map/],
};

for (const [name, launch, Transport, steps] of [
  ["server-everything over Streamable HTTP", servers.everything, StreamableHTTPClientTransport, ofEverything],
  ["server-everything over HTTP+SSE", servers.everythingSse, SSEClientTransport, ofEverything],
  ["Python's server over Streamable HTTP", servers.pythonHttp, StreamableHTTPClientTransport, ofPython],
  ["Python's server over HTTP+SSE", servers.pythonSse, SSEClientTransport, ofPython],
]) {
  test(`${name} answers as it does directly`, async (t) => {
    // Two processes, since server-everything shares some state between its sessions.
    const [near, far] = await Promise.all([startServer(t, ...launch), startServer(t, ...launch)]);
    const direct = answeringClient();
    t.after(() => direct.close());
    await direct.connect(new Transport(new URL(near.url)));
    const bridged = await connect(t, ["--url", far.url], { client: answeringClient() });
    for (const [step, [take, pattern]] of Object.entries(steps)) {
      await t.test(step, async () => {
        const [expected, actual] = await Promise.all([take(direct), take(bridged)]);
        assert.match(JSON.stringify(expected), pattern);
        assert.deepEqual(actual, expected);
      });
    }
  });
}

test("what a server says outside any call reaches the host", async (t) => {
  const server = await startServer(t, ...servers.everything);
  const client = await connect(t, ["--url", server.url], { client: answeringClient() });
  await client.subscribeResource({ uri: "demo://resource/dynamic/text/1" });
  await call("toggle-subscriber-updates")(client);
  await until("resource update", () => client.heard.includes("notifications/resources/updated"));
});

test("the rmcp stand-in's map is edited through the bridge", async (t) => {
  const server = await startServer(t, ...servers.rmcp);
  const client = await connect(t, ["--port", String(server.port)]);
  assert.equal((await client.listTools()).tools.length, 7);
  const [, id] = said(await call("add_child", { parent_id: "1", topic: "Draft" })(client)).match(/ID is (\w+)\./);
  assert.equal(said(await call("edit_topic", { node_id: id, topic: AWKWARD })(client)), "OK");
  assert.equal(said(await call("edit_topic", { node_id: "none", topic: "" })(client)), "Error: Node not found");
  assert.deepEqual(JSON.parse(said(await call("get_all_nodes")(client))).children, [{ topic: AWKWARD, id, children: [] }]);
});
