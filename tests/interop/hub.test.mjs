// Real servers behind one `serve`, used by the TypeScript SDK's client.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CreateMessageRequestSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import * as servers from "./servers/index.mjs";
import { PYTHON, connect, inProject, newClient, said, scratchHome, startServer, tool, until } from "./support.mjs";

async function serve(t, home, mcpServers, client) {
  writeFileSync(join(home.dir, "servers.json"), JSON.stringify({ mcpServers }));
  client = await connect(t, ["serve", "--config", "servers.json"], { client, home });
  await until("tool of every server", async () => {
    const { tools } = await client.listTools();
    return Object.keys(mcpServers).every((server) => tools.some(({ name }) => name.startsWith(`${server}_`)));
  });
  return client;
}

const filesystem = (home) => ({ command: tool("mcp-server-filesystem"), args: [home.dir] });

test("five servers as one", async (t) => {
  const home = scratchHome();
  const client = newClient({ sampling: {}, elicitation: { form: {} } });
  client.setRequestHandler(CreateMessageRequestSchema, () => ({ role: "assistant", model: "m", content: { type: "text", text: "A sample" } }));
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "Ada" } }));
  const mcpServers = {
    local: { command: tool("mcp-server-everything"), args: ["stdio"] },
    web: { url: (await startServer(t, ...servers.everything)).url },
    files: filesystem(home),
    python: { command: PYTHON, args: [inProject("tests/interop/servers/python_server.py"), "stdio"] },
    modern: { url: (await startServer(t, ...servers.modern)).url },
  };
  await serve(t, home, mcpServers, client);
  const call = async (name, args = {}, options = {}) => said(await client.callTool({ name, arguments: args }, undefined, options));

  await t.test("tools and progress", async () => {
    assert.equal(await call("python_add", { a: 2, b: 3 }), "5");
    for (const server of ["local", "web", "modern"]) assert.match(await call(`${server}_echo`, { message: "図" }), /図/);
    await call("files_write_file", { path: join(home.dir, "note"), content: "Kept" });
    assert.equal(await call("files_read_text_file", { path: join(home.dir, "note") }), "Kept");
    const steps = [];
    await call("web_trigger-long-running-operation", { duration: 0.4, steps: 2 }, { onprogress: ({ progress }) => steps.push(progress) });
    assert.equal(steps[0], 1);
  });

  await t.test("every listed or linked resource, and a template", async () => {
    const { resources } = await client.listResources();
    assert.ok(resources.some(({ uri }) => uri.startsWith("mind-elixir-mcp://web/")));
    const { content } = await client.callTool({ name: "web_get-resource-links", arguments: { count: 2 } });
    for (const { uri } of [...resources, ...content.filter((block) => block.uri)]) {
      assert.equal((await client.readResource({ uri })).contents[0].uri, uri);
    }
    assert.ok((await client.listResourceTemplates()).resourceTemplates.some(({ uriTemplate }) => uriTemplate === "square://{number}"));
    assert.equal((await client.readResource({ uri: "square://12" })).contents[0].text, "144");
  });

  await t.test("prompts and completion", async () => {
    const { messages } = await client.getPrompt({ name: "python_review", arguments: { subject: "this" } });
    assert.equal(messages[0].content.text, "Review this.");
    const ref = { type: "ref/prompt", name: "local_completable-prompt" };
    const { completion } = await client.complete({ ref, argument: { name: "department", value: "Eng" } });
    assert.deepEqual(completion.values, ["Engineering"]);
  });

  await t.test("sampling and elicitation, from several servers at once", async () => {
    const sampled = ["local", "web"].map((server) => call(`${server}_trigger-sampling-request`, { prompt: "Hi" }));
    const elicited = ["python_greet", "local_trigger-elicitation-request", "web_trigger-elicitation-request"].map((name) => call(name));
    for (const text of await Promise.all(sampled)) assert.match(text, /A sample/);
    for (const text of await Promise.all(elicited)) assert.match(text, /Ada/);
  });
});

test("a folded server overwrites a file only with the person's consent", async (t) => {
  const [home, client, actions] = [scratchHome(), newClient({ elicitation: {} }), ["decline", "accept"]];
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: actions.shift() }));
  await serve(t, home, { files: { ...filesystem(home), endpointMode: "multi" } }, client);
  const aql = async (name, operation, params) => JSON.parse(said(await client.callTool({ name, arguments: { operation, params } })));
  const path = join(home.dir, "note");

  assert.equal((await aql("files_update", "write_file", { path, content: "Kept" })).error.code, "PERMISSION_DENIED");
  assert.ok(!existsSync(path));
  assert.equal((await aql("files_update", "write_file", { path, content: "Kept" })).success, true);
  assert.deepEqual(await aql("files_read", "read_text_file", { path }), { success: true, data: { content: "Kept" } });
});
