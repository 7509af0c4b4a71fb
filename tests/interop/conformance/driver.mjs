// The "client" that the conformance suite starts: a host that reaches the suite's server through the bridge alone.
// The suite passes some scenarios in which nothing happened, so each script checks its replies, and ends with a verdict.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { said } from "../support.mjs";
import { Host, RpcError } from "./host.mjs";

const { era, args } = JSON.parse(process.env.DRIVER_PLAN);
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

/** Fills `{key}` with that value of the scenario's context, and `{file:key}` with the name of a file that holds it. */
function fill(arg) {
  return arg.replace(/(?<!\$)\{(file:)?(\w+)\}/g, (_, file, key) => {
    if (file) writeFileSync(key, context[key]);
    return file ? key : context[key];
  });
}

const host = new Host([...args.map(fill), "--url", process.argv.at(-1)], era === "modern");
const tools = async () => (await host.ask("tools/list")).tools;
const names = async () => (await tools()).map((tool) => tool.name);

async function call(name, input = {}) {
  const result = await host.ask("tools/call", { name, arguments: input });
  assert(!result.isError && said(result), `${name} gave ${JSON.stringify(result)}`);
  return said(result);
}

async function callEveryTool() {
  const listed = await names();
  assert.notDeepEqual(listed, []);
  for (const name of listed) await call(name);
}

const scripts = {
  initialize: async () => assert.deepEqual(await names(), []),
  "request-metadata": async () => assert.deepEqual(await names(), []),
  async tools_call() {
    assert.deepEqual(await names(), ["add_numbers"]);
    assert.match(await call("add_numbers", { a: 2, b: 3 }), /is 5$/);
  },
  async "sep-2322-client-request-state"() {
    const calls = ["echo_state", "unrelated", "no_state", "no_result_type"].map((name) => call(`test_mrtr_${name}`));
    assert.deepEqual(await Promise.all(calls), ["echo-state-ok", "unrelated-ok", "no-state-ok", "no-result-type-test-ok"]);
  },
  async "http-standard-headers"() {
    await callEveryTool();
    const { resources } = await host.ask("resources/list");
    assert((await host.ask("resources/read", { uri: resources[0].uri })).contents);
    const { prompts } = await host.ask("prompts/list");
    assert((await host.ask("prompts/get", { name: prompts[0].name })).messages);
  },
  // With no list first: the bridge has to fetch the header marks itself.
  async "http-custom-headers"() {
    for (const { name, arguments: input } of context.toolCalls) await call(name, input);
  },
  async "http-invalid-tool-headers"() {
    assert.deepEqual(await names(), ["valid_tool"]);
    await call("valid_tool", { region: "us-west1" });
  },
  "json-schema-ref-no-deref": async () => assert.match(JSON.stringify(await tools()), /"\$ref":"http/),
  async "json-schema-2020-12-preservation"() {
    const [rich, echo] = await tools();
    assert.equal(await call(echo.name, { schema: rich.inputSchema }), "echoed");
  },
};

try {
  await host.greet(process.env.MCP_CONFORMANCE_PROTOCOL_VERSION);
  await (scripts[process.env.MCP_CONFORMANCE_SCENARIO] ?? callEveryTool)();
  console.log("served");
} catch (error) {
  console.log(error instanceof RpcError ? `refused: ${error.message}` : error);
  process.exitCode = 1;
} finally {
  await host.close();
}
