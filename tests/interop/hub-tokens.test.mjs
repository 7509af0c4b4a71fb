// What folding saves on real servers with long lists, and which of their tools it takes for reads.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { connect, said, scratchHome, tool, until } from "./support.mjs";

// `reads` are model-labelled from each tool's definition: it changes nothing, whatever its arguments.
const PLAYWRIGHT_READS = /^browser_(get_config|wait_for|generate_locator|verify_\w+|(cookie|route|\w+storage)_(list|get))$/;
const CAPABILITIES = "--caps=vision,pdf,devtools,network,storage,testing,config";
const SERVERS = {
  "@playwright/mcp, all capabilities": { name: "browser", command: "playwright-mcp", args: [CAPABILITIES], reads: PLAYWRIGHT_READS },
  "@playwright/mcp": { name: "browser", command: "playwright-mcp", reads: PLAYWRIGHT_READS },
  "server-github": { name: "github", command: "mcp-server-github", reads: /^(get|list|search)_/ },
  "server-filesystem": { name: "files", command: "mcp-server-filesystem", args: ["."], reads: /^(get|list|search|read|directory)_/ },
};

async function serve(t, name, entry) {
  const home = scratchHome();
  writeFileSync(join(home.dir, "servers.json"), JSON.stringify({ mcpServers: { [name]: entry } }));
  const client = await connect(t, ["serve", "--config", "servers.json"], { home });
  const tools = await until("tools", () => client.listTools().then((list) => list.tools.length > 0 && list.tools));
  return { client, tools, tokens: countTokens(JSON.stringify(tools)) };
}

for (const [title, { name, command, args, reads }] of Object.entries(SERVERS)) {
  test(`folding ${title}`, async (t) => {
    const served = (endpointMode) => serve(t, name, { command: tool(command), args, endpointMode });
    const [plain, multi, unified] = [await served("off"), await served("multi"), await served("unified")];
    const saved = ({ tokens }) => 100 * (1 - tokens / plain.tokens);
    const cell = (folded) => `${folded.tokens} (${saved(folded).toFixed(1)}% fewer)`;
    t.diagnostic(`${plain.tools.length} tools, ${plain.tokens} tokens; multi ${cell(multi)}; unified ${cell(unified)}`);
    if (plain.tools.length >= 40) assert.ok(saved(multi) >= 90 && saved(unified) >= 97);

    const listed = await unified.client.callTool({ name: `${name}_aql`, arguments: { operation: "introspect" } });
    const operations = JSON.parse(said(listed)).data.operations.filter((operation) => operation.name !== "introspect");
    assert.equal(operations.length, plain.tools.length);
    assert.deepEqual(
      operations.filter((operation) => operation.semantic_category === "READ").map((operation) => operation.name),
      operations.map((operation) => operation.name).filter((operation) => reads.test(operation)),
    );
  });
}
