import { test } from "node:test";
import { cases, conform } from "./conformance/suite.mjs";
import { inProject } from "./support.mjs";

const env = { BROWSER: `node ${inProject("tests/interop/oauth-browser.mjs")}` };
const CLIENT = ["--client-id", "{client_id}"];
const SECRET = [...CLIENT, "--client-secret", "{client_secret}"];

/** The scenarios that need options, and those in which the bridge must refuse. */
const SPECIAL = {
  "auth/basic-cimd": { args: ["--client-metadata-url", "https://conformance-test.local/client-metadata.json"] },
  "auth/pre-registration": { args: SECRET },
  "auth/scope-retry-limit": { verdict: /^refused: .*insufficient_scope/ },
  "auth/resource-mismatch": { verdict: /^refused: .*another resource/ },
  "auth/metadata-issuer-mismatch": { verdict: /^refused: .*another issuer/ },
  "auth/iss-supported-missing": { verdict: /^refused: .*names no issuer/ },
  "auth/iss-wrong-issuer": { verdict: /^refused: .*is from the issuer/ },
  "auth/iss-unexpected": { verdict: /^refused: .*is from the issuer/ },
  "auth/iss-normalized": { verdict: /^refused: .*is from the issuer/ },
};

const EXTENSION = {
  "auth/client-credentials-basic": SECRET,
  "auth/client-credentials-jwt": [...CLIENT, "--client-key", "{file:private_key_pem}"],
};

for (const { scenario, version, era } of (await cases()).filter((each) => each.scenario.startsWith("auth/"))) {
  test(`${scenario} at ${version} passes with a ${era} host`, () => conform({ scenario, version, era, env, ...SPECIAL[scenario] }));
}

for (const [scenario, args] of Object.entries(EXTENSION)) {
  test(`${scenario} passes`, () => conform({ scenario, args: ["--client-credentials", ...args] }));
}
