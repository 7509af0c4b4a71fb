// What the interop tests share. Whatever takes the test's context `t` is cleaned up when that test ends.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { connect as connectSocket, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

/** A path inside the project. */
export const inProject = (...parts) => resolve(import.meta.dirname, "../..", ...parts);
/** A command of one of the pinned npm packages. */
export const tool = (name) => inProject("tests/interop/node_modules/.bin", name);
export const BINARY = inProject(process.env.MIND_ELIXIR_MCP_BINARY || "target/debug/mind-elixir-mcp");
export const PYTHON = inProject("target/tools/python/bin/python");
/** How long a test waits for something that must happen. It is not a measure of speed. */
const PATIENCE_MS = 60_000;

/** Waits until `look` gives something truthy, and returns that. */
export async function until(what, look) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(25)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`no ${what}`);
}

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "interop-")));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** An empty folder, and an environment that makes it the home. Of this machine's variables only PATH is kept. */
export function scratchHome() {
  const dir = mkdtempSync(join(scratch, "home-"));
  return { dir, env: { PATH: process.env.PATH, HOME: dir, MIND_ELIXIR_MCP_HOME: join(dir, "state"), BROWSER: "true" } };
}

function listening(port) {
  const socket = connectSocket(port, "127.0.0.1");
  return once(socket, "connect").then(() => true, () => false).finally(() => socket.destroy());
}

let nextPort = 10_000 + (process.pid % 100) * 100;

/** A port below the ephemeral range, so that no other socket takes it while a server is down. */
export async function freePort() {
  const port = nextPort++;
  const probe = createServer().listen(port, "127.0.0.1");
  const free = await once(probe, "listening").then(() => true, () => false);
  await new Promise((closed) => probe.close(closed));
  return free ? port : freePort();
}

/** Starts a server that listens on $PORT. It can be killed, as by a crash, and started again on the same port. */
export async function startServer(t, launch, { path = "/mcp", env } = {}) {
  const port = await freePort();
  const home = scratchHome();
  let child, exited;
  const server = {
    port,
    url: `http://127.0.0.1:${port}${path}`,
    output: "",
    async start([command, ...args] = launch) {
      child = spawn(command, args, { cwd: home.dir, env: { ...home.env, PORT: port, ...env } });
      exited = once(child, "exit");
      for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (server.output += chunk));
      await until(`${command} on port ${port}`, () => {
        if (child.exitCode !== null) throw new Error(`${command} ended:\n${server.output}`);
        return listening(port);
      });
    },
    async kill() {
      child.kill("SIGKILL");
      await exited;
    },
  };
  t.after(() => server.kill());
  await server.start();
  return server;
}

/** The TypeScript SDK's client, not yet connected, so that handlers can be set first. */
export const newClient = (capabilities = {}) => new Client({ name: "interop", version: "1" }, { capabilities });

/** Connects a client to the binary over stdio, as a host does. `client.stderr` collects what the binary logs. */
export async function connect(t, args, { client = newClient(), home = scratchHome(), env, Transport = StdioClientTransport } = {}) {
  const options = { command: BINARY, args, cwd: home.dir, env: { ...home.env, ...env }, stderr: "pipe" };
  const transport = new Transport(options);
  client.stderr = "";
  transport.stderr.on("data", (chunk) => (client.stderr += chunk));
  t.after(async () => {
    if (!t.passed) t.diagnostic(client.stderr);
    await client.close();
  });
  await client.connect(transport);
  return client;
}

/** Runs a command to its end, with no input. */
export function run([command, ...args], { home = scratchHome(), env } = {}) {
  return new Promise((ended) => {
    const options = { cwd: home.dir, env: { ...home.env, ...env }, timeout: 2 * PATIENCE_MS };
    const child = execFile(command, args, options, (_, stdout, stderr) => ended({ code: child.exitCode, stdout, stderr }));
    child.stdin.end();
  });
}

/** The text of a tool's result. */
export const said = (result) => result.content.map((block) => block.text ?? "").join("\n");
