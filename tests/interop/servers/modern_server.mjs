// A server on the TypeScript SDK that speaks 2026-07-28 and nothing older. It listens on $PORT.

import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler, fromJsonSchema, inputRequired } from "@modelcontextprotocol/server";

const text = (value) => ({ content: [{ type: "text", text: value }] });
const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const takes = (properties) => ({ inputSchema: fromJsonSchema(object(properties)) });
const NOTE = "note://welcome";

function interview({ mcpReq }) {
  const { name, motto, roots } = mcpReq.inputResponses ?? {};
  if (name) return text([name.content.name, motto.content.text, roots.roots[0].uri, mcpReq.requestState()].join(", "));
  const messages = [{ role: "user", content: { type: "text", text: "A motto, please." } }];
  const inputRequests = {
    name: inputRequired.elicit({ message: "Who is there?", requestedSchema: object({ name: { type: "string" } }) }),
    motto: inputRequired.createMessage({ messages, maxTokens: 10 }),
    roots: inputRequired.listRoots(),
  };
  return inputRequired({ inputRequests, requestState: "second round" });
}

async function count({ to }, { mcpReq }) {
  for (let progress = 1; progress <= to; progress++) {
    await mcpReq.notify({ method: "notifications/progress", params: { ...mcpReq._meta, progress, total: to } });
  }
  return text(`counted to ${to}`);
}

function hang({ mcpReq }) {
  console.log("hanging");
  mcpReq.signal.addEventListener("abort", () => console.log("cancelled"));
  return new Promise(() => {});
}

function announce() {
  handler.notify.toolsChanged();
  handler.notify.resourceUpdated(NOTE);
  return text("announced");
}

function build() {
  const server = new McpServer({ name: "modern", version: "1" }, { capabilities: { resources: { subscribe: true } } });
  // The SDK refuses a call whose Mcp-Param-Message header is missing or differs from the argument.
  const marked = takes({ message: { type: "string", "x-mcp-header": "Message" } });
  server.registerTool("echo", marked, ({ message }) => text(message));
  server.registerTool("count", takes({ to: { type: "integer" } }), count);
  for (const tool of [interview, hang, announce]) server.registerTool(tool.name, {}, tool);
  server.registerResource("welcome", NOTE, {}, () => ({ contents: [{ uri: NOTE, text: "ようこそ" }] }));
  return server;
}

const handler = createMcpHandler(build, { legacy: "reject" });
createServer(toNodeHandler(handler)).listen(process.env.PORT, "127.0.0.1");
