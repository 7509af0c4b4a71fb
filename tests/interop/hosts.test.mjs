// Real hosts read what `install` wrote into a scratch home. Their telemetry and update checks are off.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as servers from "./servers/index.mjs";
import { BINARY, run, said, scratchHome, startServer, tool } from "./support.mjs";

const QUIET = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_AUTOUPDATER: "1", DISABLE_TELEMETRY: "1" };
const FILES = {
  ".gemini/settings.json": `{
    // Gemini CLI starts no server in a folder that it does not trust.
    "security": { "folderTrust": { "enabled": false } },
    "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
    "privacy": { "usageStatisticsEnabled": false }
  }`,
  ".codex/config.toml": "check_for_update_on_startup = false\n\n[analytics]\nenabled = false # mine\n",
};

/** Installs for `host` against the stand-in, and returns a function that runs a command in that home. */
async function installed(t, host) {
  const server = await startServer(t, ...servers.rmcp);
  const home = scratchHome();
  for (const [file, text] of Object.entries(FILES)) {
    mkdirSync(join(home.dir, file, ".."));
    writeFileSync(join(home.dir, file), text);
  }
  const inHome = async (...command) => {
    const ran = await run(command, { home, env: QUIET });
    assert.equal(ran.code, 0, ran.stdout + ran.stderr);
    return ran;
  };
  assert.match((await inHome(BINARY, "install", host, "--port", String(server.port))).stdout, /7 tools/);
  return { inHome, server };
}

for (const [host, command, connected] of [
  ["claude-code", "claude", /mind-elixir: .* Connected/],
  ["gemini-cli", "gemini", /mind-elixir: .* Connected/],
]) {
  test(`${host} reports the server as connected, also once the app is closed, and not after uninstall`, async (t) => {
    const { inHome, server } = await installed(t, host);
    const list = () => inHome(tool(command), "mcp", "list").then(({ stdout, stderr }) => stdout + stderr);
    assert.match(await list(), connected);
    await server.kill();
    assert.match(await list(), connected);
    await inHome(BINARY, "uninstall", host);
    assert.match(await list(), /No MCP servers/);
  });
}

test("codex reads the entry", async (t) => {
  const { inHome, server } = await installed(t, "codex");
  const { enabled, transport } = JSON.parse((await inHome(tool("codex"), "mcp", "get", "mind-elixir", "--json")).stdout);
  assert.deepEqual([enabled, transport.command, transport.args], [true, BINARY, ["--wait", "--port", String(server.port)]]);
});

test("the MCP Inspector calls a tool through the entry", async (t) => {
  const { inHome } = await installed(t, "cursor");
  const inspector = [tool("mcp-inspector"), "--cli", "--config", ".cursor/mcp.json", "--server", "mind-elixir"];
  const call = async (...args) => said(JSON.parse((await inHome(...inspector, "--method", "tools/call", ...args)).stdout));
  await call("--tool-name", "add_child", "--tool-arg", 'parent_id="1"', "topic=From the Inspector");
  assert.match(await call("--tool-name", "get_all_nodes"), /From the Inspector/);
});
