#!/usr/bin/env node
"use strict";

const { binaryPath } = require("./index.js");

/** @param {unknown} error */
function fail(error) {
  console.error(`mind-elixir-mcp: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}

/**
 * Runs the binary as a child on our stdio, passes signals to it, and ends as it ends.
 * @param {string} binary
 * @param {string[]} args
 */
function supervise(binary, args) {
  const child = require("node:child_process").spawn(binary, args, { stdio: "inherit" });
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
    // On Windows the console signals the child too, and `kill` would cut its shutdown short.
    process.on(signal, () => process.platform === "win32" || child.kill(signal));
  }
  child.on("error", fail);
  child.on("exit", (code, signal) => {
    process.exitCode = code ?? 1;
    if (signal) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
  });
}

try {
  const binary = binaryPath();
  const args = process.argv.slice(2);
  if (process.execve && process.platform !== "win32") {
    // A failed execve aborts Node with a stack dump.
    const { accessSync, constants } = require("node:fs");
    accessSync(binary, constants.X_OK);
    process.execve(binary, [binary, ...args], process.env);
  } else {
    supervise(binary, args);
  }
} catch (error) {
  fail(error);
}
