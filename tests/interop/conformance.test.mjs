import { test } from "node:test";
import { cases, conform } from "./conformance/suite.mjs";

/** These fault any `initialize` at all, so the bridge must be told the server's era rather than find it out. */
const NO_DETECTION = ["request-metadata", "http-standard-headers"];

for (const { scenario, version, era } of await cases()) {
  if (scenario.startsWith("auth/")) continue;
  const args = era === "legacy" && NO_DETECTION.includes(scenario) ? ["--protocol", "modern"] : [];
  test(`${scenario} at ${version} passes with a ${era} host`, () => conform({ scenario, version, era, args }));
}
