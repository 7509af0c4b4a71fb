// Runs the client scenarios of the official conformance suite, with driver.mjs as the client.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { BINARY, inProject, run, scratchHome, tool } from "../support.mjs";
import { MODERN } from "./host.mjs";

/** Every `{scenario, version, era}` of the dated revisions. Those of 2026-07-28 come twice, once for each era of host. */
export async function cases() {
  const { stdout } = await run([tool("conformance"), "list", "--client"]);
  const found = [...stdout.matchAll(/- (\S+) \[([\d,-]+)\]/g)].flatMap(([, scenario, versions]) =>
    versions.split(",").flatMap((version) => {
      return (version === MODERN ? ["legacy", "modern"] : ["legacy"]).map((era) => ({ scenario, version, era }));
    }),
  );
  assert.notDeepEqual(found, [], stdout);
  return found;
}

/**
 * Asserts that one scenario passes. `args` and `env` go to the bridge; driver.mjs fills placeholders in `args`.
 * `verdict` must match what the driver says: "served", or "refused: " and the error that the host got.
 */
export async function conform({ scenario, version, era = "legacy", args = [], env, verdict = /^served$/m }) {
  const home = scratchHome();
  const options = ["--scenario", scenario, "--output-dir", home.dir, ...(version ? ["--spec-version", version] : [])];
  const plan = {
    MIND_ELIXIR_MCP_BINARY: BINARY,
    DRIVER: inProject("tests/interop/conformance/driver.mjs"),
    DRIVER_PLAN: JSON.stringify({ era, args }),
  };
  const command = [tool("conformance"), "client", "--command", 'exec node "$DRIVER"', ...options];
  const { code, stdout, stderr } = await run(command, { home, env: { ...plan, ...env } });
  const saved = (name) => globSync(`${home.dir}/**/${name}`).map((path) => readFileSync(path, "utf8")).join("");
  const report = `${stdout}${stderr}\ndriver: ${saved("stdout.txt")}\nbridge: ${saved("stderr.txt")}`;
  assert.equal(code, 0, report);
  assert.match(saved("stdout.txt"), verdict, report);
  assert(JSON.parse(saved("checks.json")).some((check) => check.status === "SUCCESS"), report);
}
