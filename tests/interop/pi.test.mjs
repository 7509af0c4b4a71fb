// The real Pi, offline, with our extension and a scripted model.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { BINARY, inProject, scratchHome, tool, until } from "./support.mjs";

/** A model that makes the call written in the prompt, if there is one, and then says that it is done. */
async function startModel(t) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push(await json(request));
    const { role, content } = requests.at(-1).messages.findLast((message) => message.role !== "system");
    const [, name, args] = (role === "user" && /^call (\S+) (.*)/.exec(content[0]?.text ?? content)) || [];
    const call = { index: 0, id: `call${requests.length}`, type: "function", function: { name, arguments: args } };
    const choice = name ? { delta: { tool_calls: [call] }, finish_reason: "tool_calls" } : { delta: { content: "Done" }, finish_reason: "stop" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return { requests, baseUrl: `http://127.0.0.1:${server.address().port}/v1` };
}

function startPi(t, home, { baseUrl }) {
  const mock = { baseUrl, api: "openai-completions", apiKey: "none", models: [{ id: "m", input: ["text", "image"] }] };
  mkdirSync(join(home.dir, ".pi/agent"), { recursive: true });
  writeFileSync(join(home.dir, ".pi/agent/models.json"), JSON.stringify({ providers: { mock } }));
  const env = { ...home.env, MIND_ELIXIR_MCP_BINARY: BINARY, PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" };
  const args = ["--mode", "rpc", "--provider", "mock", "--model", "m", "--no-session", "-e", inProject("packaging/pi")];
  const child = spawn(tool("pi"), args, { cwd: home.dir, env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  t.after(() => child.stdin.end() && exited);
  let events = [];
  createInterface({ input: child.stdout }).on("line", (line) => events.push(JSON.parse(line)));
  const send = (command) => child.stdin.write(`${JSON.stringify(command)}\n`);
  return {
    send,
    prompt(message) {
      events = [];
      send({ type: "prompt", message });
    },
    /** The first event of a type, or request of a method, since the last prompt. */
    next: (kind) => until(kind, () => events.find((event) => event.type === kind || event.method === kind)),
  };
}

test("Pi with the extension", async (t) => {
  const [home, model] = [scratchHome(), await startModel(t)];
  const pi = startPi(t, home, model);
  const command = async (line) => {
    pi.prompt(line);
    return (await pi.next("notify")).message;
  };
  const outcome = async () => {
    await pi.next("agent_settled");
    return pi.next("tool_execution_end");
  };
  const offered = async () => {
    pi.prompt("Hello");
    await pi.next("agent_settled");
    return model.requests.at(-1).tools.map((definition) => definition.function.name);
  };

  await t.test("adds and imports servers, lists them, and keeps its own /mcp", async () => {
    const servers = [{ name: "files", command: tool("mcp-server-filesystem"), args: [home.dir], trust: "user" }];
    writeFileSync(join(home.dir, "mcpaql.config.json"), JSON.stringify({ servers }));
    await command("/hub import ~/mcpaql.config.json");
    await command(`/hub add all -- "${tool("mcp-server-everything")}" stdio`);
    assert.match(await command("/hub list"), /files[^]*all|all[^]*files/);
    await until("both servers' tools", async () => {
      const names = await offered();
      return names.includes("mcp_all_echo") && names.includes("files_read");
    });
    pi.send({ type: "get_commands" });
    pi.prompt("/hub-status");
    assert.ok((await pi.next("response")).data.commands.some(({ name }) => name === "mcp"));
    assert.match((await pi.next("notify")).message, /stdio/);
  });

  await t.test("gives the model text and images", async () => {
    pi.prompt('call mcp_all_echo {"message":"図"}');
    await outcome();
    assert.equal(model.requests.at(-1).messages.at(-1).content, "Echo: 図");
    pi.prompt("call mcp_all_get-tiny-image {}");
    assert.ok((await outcome()).result.content.some((block) => block.type === "image" && block.data));
  });

  await t.test("shows progress, and can abort", async () => {
    pi.prompt('call mcp_all_trigger-long-running-operation {"duration":600,"steps":3000}');
    assert.equal((await pi.next("tool_execution_update")).partialResult.content[0].text, "1/3000");
    pi.send({ type: "abort" });
    assert.equal((await outcome()).isError, true);
  });

  await t.test("confirms a destructive call in a dialog", async () => {
    const path = join(home.dir, "note");
    for (const confirmed of [false, true]) {
      pi.prompt(`call files_update ${JSON.stringify({ operation: "write_file", params: { path, content: "Kept" } })}`);
      pi.send({ type: "extension_ui_response", id: (await pi.next("confirm")).id, confirmed });
      await outcome();
      assert.equal(existsSync(path), confirmed);
    }
  });

  await t.test("follows a server that is switched off and on", async () => {
    await command("/hub disconnect all");
    await until("end of its tools", async () => !(await offered()).includes("mcp_all_echo"));
    await command("/hub connect all");
    await until("return of its tools", async () => (await offered()).includes("mcp_all_echo"));
  });
});
