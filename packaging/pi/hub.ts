// A running `serve`, and the JSON-RPC lines to and from it.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createRequire } from "node:module";

const PROGRAM = "mind-elixir-mcp";

type Id = number | string;
type Handler = (params: unknown, signal: AbortSignal) => unknown;
export type Progress = { progress: number; total?: number; message?: string };
type Options = { signal?: AbortSignal; onProgress?: (progress: Progress) => void };
type Pending = Options & PromiseWithResolvers<unknown>;
type Message = {
  id?: Id;
  method?: string;
  params?: Progress & { progressToken: Id; requestId: Id };
  result?: unknown;
  error?: { message: string };
};

/** The binary that the environment names, or else the one installed with this package, or else the one on PATH. */
export function binary(): string {
  try {
    return process.env.MIND_ELIXIR_MCP_BINARY || createRequire(import.meta.url)(PROGRAM).binaryPath();
  } catch {
    return PROGRAM;
  }
}

export class Hub {
  /** Why the process has ended. */
  readonly ended: Promise<Error>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #handlers = new Map<string, Handler>();
  readonly #pending = new Map<Id | undefined, Pending>();
  readonly #questions = new Map<Id | undefined, AbortController>();
  #lastId = 0;
  #cause?: Error;

  constructor(cwd: string) {
    const child = spawn(binary(), ["serve"], { cwd, windowsHide: true });
    this.#child = child;
    // Its stderr is in its log as well, and its end is reported below.
    child.stderr.resume();
    child.stdin.on("error", () => {});
    // Not `readline`, which also ends a line at U+2028.
    let rest = "";
    child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = chunk.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      for (const line of lines) void this.#receive(JSON.parse(line));
    });
    this.ended = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(`cannot be started: ${error.message}`));
      child.on("close", (code, signal) => resolve(`has ended (${code ?? signal}); see /hub-logs, then /reload`));
    }).then((cause) => {
      this.#cause = new Error(`${PROGRAM} ${cause}`);
      for (const pending of this.#pending.values()) pending.reject(this.#cause);
      return this.#cause;
    });
  }

  /** Sets what is done with the hub's requests or notifications of one method. */
  on(method: string, handler: Handler): void {
    this.#handlers.set(method, handler);
  }

  async greet(capabilities: object): Promise<void> {
    const clientInfo = { name: `${PROGRAM}-pi`, version: "1" };
    await this.request("initialize", { protocolVersion: "2025-11-25", capabilities, clientInfo });
    this.#send({ method: "notifications/initialized" });
  }

  async request<Result>(method: string, params: object, options: Options = {}): Promise<Result> {
    if (this.#cause) throw this.#cause;
    options.signal?.throwIfAborted();
    const id = ++this.#lastId;
    const pending = { ...options, ...Promise.withResolvers() };
    const cancel = () => {
      this.#send({ method: "notifications/cancelled", params: { requestId: id } });
      pending.reject(new Error("Cancelled. The call may have run."));
    };
    this.#pending.set(id, pending);
    options.signal?.addEventListener("abort", cancel);
    this.#send({ id, method, params: options.onProgress ? { ...params, _meta: { progressToken: id } } : params });
    try {
      return (await pending.promise) as Result;
    } finally {
      this.#pending.delete(id);
      options.signal?.removeEventListener("abort", cancel);
    }
  }

  async close(): Promise<void> {
    for (const requestId of this.#pending.keys()) this.#send({ method: "notifications/cancelled", params: { requestId } });
    this.#child.stdin.end();
    await this.ended;
  }

  async #receive({ id, method, params, result, error }: Message): Promise<void> {
    if (method === undefined) {
      const pending = this.#pending.get(id);
      return error ? pending?.reject(new Error(error.message)) : pending?.resolve(result);
    }
    if (method === "notifications/progress") return params && this.#pending.get(params.progressToken)?.onProgress?.(params);
    if (method === "notifications/cancelled") return this.#questions.get(params?.requestId)?.abort();
    const handler = this.#handlers.get(method);
    const question = new AbortController();
    if (id === undefined) return void handler?.(params, question.signal);
    if (!handler) return this.#send({ id, error: { code: -32601, message: "Method not found" } });
    this.#questions.set(id, question);
    try {
      this.#send({ id, result: await handler(params, question.signal) });
    } catch (failure) {
      this.#send({ id, error: { code: -32603, message: String(failure) } });
    }
    this.#questions.delete(id);
  }

  #send(message: object): void {
    this.#child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}
