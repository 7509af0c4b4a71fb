// A host that gives the same answers whenever a server asks it something.

import * as types from "@modelcontextprotocol/sdk/types.js";
import { newClient } from "./support.mjs";

export const CAPABILITIES = { elicitation: {}, sampling: {}, roots: {} };

export const ANSWERS = {
  "elicitation/create": { action: "accept", content: { name: "Ada" } },
  "sampling/createMessage": { role: "assistant", model: "scripted", content: { type: "text", text: "Festina lente" } },
  "roots/list": { roots: [{ uri: "file:///maps", name: "Maps" }] },
};

/** A legacy client that gives those answers. `client.heard` collects the notifications other than progress. */
export function answeringClient() {
  const client = newClient(CAPABILITIES);
  for (const schema of [types.ElicitRequestSchema, types.CreateMessageRequestSchema, types.ListRootsRequestSchema]) {
    client.setRequestHandler(schema, ({ method }) => ANSWERS[method]);
  }
  client.heard = [];
  client.fallbackNotificationHandler = async ({ method }) => void client.heard.push(method);
  return client;
}

/** Calls a tool, and returns its result with the progress that came before it, as seen on the client's transport. */
export async function callWithProgress(client, params) {
  const { transport } = client;
  const deliver = transport.onmessage;
  const progress = [];
  // The SDK's own callback misses a notification that arrives in the same read as the result.
  transport.onmessage = (message, extra) => {
    if (message.method === "notifications/progress") progress.push(message.params.progress);
    else deliver(message, extra);
  };
  const result = await client.callTool({ ...params, _meta: { progressToken: "steps" } });
  transport.onmessage = deliver;
  return { progress, result };
}
