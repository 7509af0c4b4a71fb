// A host of either era in plain JSON-RPC lines. An SDK's client would reshape the schemas that the suite compares.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { BINARY } from "../support.mjs";

export const MODERN = "2026-07-28";
const NEWEST_LEGACY = "2025-11-25";
const UNSUPPORTED_VERSION = -32022;
const clientInfo = { name: "conformance-host", version: "1" };
const capabilities = { elicitation: {}, roots: {}, sampling: {} };
const _meta = {
  "io.modelcontextprotocol/protocolVersion": MODERN,
  "io.modelcontextprotocol/clientInfo": clientInfo,
  "io.modelcontextprotocol/clientCapabilities": capabilities,
};

export class RpcError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** Accepts a form with its defaults. */
function answer({ method, params }) {
  assert.equal(method, "elicitation/create");
  const fields = Object.entries(params.requestedSchema.properties);
  return { action: "accept", content: Object.fromEntries(fields.map(([name, field]) => [name, field.default ?? true])) };
}

export class Host {
  #waiting = new Map();
  #lastId = 0;

  constructor(args, modern) {
    this.modern = modern;
    this.bridge = spawn(BINARY, args, { stdio: ["pipe", "pipe", "inherit"] });
    this.closed = once(this.bridge, "close");
    createInterface(this.bridge.stdout).on("line", (line) => this.#receive(JSON.parse(line)));
  }

  async greet(version) {
    if (this.modern) {
      const discover = () => this.ask("server/discover");
      const found = await discover().catch((error) => (error.code === UNSUPPORTED_VERSION ? discover() : Promise.reject(error)));
      assert(found.supportedVersions.includes(MODERN));
    } else {
      const protocolVersion = version === MODERN ? NEWEST_LEGACY : version;
      const settled = await this.ask("initialize", { protocolVersion, capabilities, clientInfo });
      assert(settled.protocolVersion < MODERN, `a legacy host was offered ${settled.protocolVersion}`);
      this.#send({ method: "notifications/initialized" });
    }
  }

  async ask(method, params = {}, round = {}) {
    const id = ++this.#lastId;
    const replied = new Promise((resolve) => this.#waiting.set(id, resolve));
    this.#send({ id, method, params: { ...params, ...round, ...(this.modern && { _meta }) } });
    const reply = await Promise.race([replied, this.closed]);
    if (reply.error) throw new RpcError(reply.error);
    assert(reply.result, `the bridge ended with no reply to ${method}`);
    const { resultType, inputRequests = {}, requestState } = reply.result;
    if (resultType !== "input_required") return reply.result;
    assert(this.modern, "a legacy host was handed input_required");
    const answers = Object.entries(inputRequests).map(([key, request]) => [key, answer(request)]);
    return this.ask(method, params, { inputResponses: Object.fromEntries(answers), requestState });
  }

  async close() {
    this.bridge.stdin.end();
    await this.closed;
  }

  #send(message) {
    this.bridge.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  #receive(message) {
    if (!message.method) {
      assert(this.#waiting.has(message.id), `a reply that nobody awaits: ${JSON.stringify(message)}`);
      this.#waiting.get(message.id)(message);
      this.#waiting.delete(message.id);
    } else if ("id" in message) {
      this.#send({ id: message.id, result: answer(message) });
    }
  }
}
