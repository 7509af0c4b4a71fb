// Sign-ins at oidc-provider, a certified OpenID provider, for a server on the TypeScript SDK.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Provider from "oidc-provider";
import { BINARY, connect, inProject, newClient, run, said, scratchHome, until } from "./support.mjs";

const BROWSER = inProject("tests/interop/oauth-browser.mjs");

async function listen(t) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return [server, `http://127.0.0.1:${server.address().port}`];
}

/** Starts both servers. The tool `whoami` names the token's owner, and `expire()` voids the access tokens so far. */
async function start(t, clients = []) {
  const [[issuing, issuer], [serving, origin]] = [await listen(t), await listen(t)];
  const url = `${origin}/mcp`;
  const on = { enabled: true };
  const resourceIndicators = { getResourceServerInfo: (_, audience) => ({ audience, scope: "maps" }) };
  const provider = new Provider(issuer, {
    clients,
    features: { registration: on, deviceFlow: on, clientCredentials: on, resourceIndicators },
    enabledJWA: { clientAuthSigningAlgValues: ["RS256", "ES256", "ES384", "EdDSA"] },
  });
  const [grants, tokens] = [[], new Map()];
  provider.on("grant.success", ({ oidc, body }) => {
    grants.push(oidc.params.grant_type);
    tokens.set(`Bearer ${body.access_token}`, oidc.entities.AccessToken ?? oidc.entities.ClientCredentials);
  });
  issuing.on("request", provider.callback());

  serving.on("request", async (request, response) => {
    if (request.url === "/.well-known/oauth-protected-resource/mcp") {
      return response.end(JSON.stringify({ resource: url, authorization_servers: [issuer], scopes_supported: ["maps"] }));
    }
    const token = tokens.get(request.headers.authorization);
    if (token?.aud !== url || token.scope !== "maps") return response.writeHead(401, { "www-authenticate": "Bearer" }).end();
    const server = new McpServer({ name: "guarded", version: "1" });
    server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text: token.accountId ?? token.clientId }] }));
    const transport = new StreamableHTTPServerTransport({});
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  return { url, grants, expire: () => tokens.clear() };
}

const whoami = async (client) => said(await client.callTool({ name: "whoami" }));

test("a person signs in through the browser once, and refresh tokens rotate", async (t) => {
  const { url, grants, expire } = await start(t);
  const home = scratchHome();
  const first = await connect(t, ["--url", url], { home, env: { BROWSER: `node ${BROWSER}` } });
  const second = await connect(t, ["--url", url], { home });
  for (const client of [first, second]) {
    assert.equal(await whoami(client), "ada");
    expire();
    assert.equal(await whoami(client), "ada");
  }
  assert.deepEqual(grants, ["authorization_code", "refresh_token", "refresh_token"]);
});

test("a person signs in with a device code", async (t) => {
  const { url, grants } = await start(t);
  const client = newClient();
  const connected = connect(t, ["--url", url, "--device-code"], { client });
  const [, page] = await until("device code", () => client.stderr.match(/open (\S+) on any device/));
  await run(["node", BROWSER, page]);
  assert.equal(await whoami(await connected), "ada");
  assert.deepEqual(grants, ["urn:ietf:params:oauth:grant-type:device_code"]);
});

for (const [kind, options, format] of [
  ["rsa", { modulusLength: 2048 }, "pkcs1"],
  ["ec", { namedCurve: "P-256" }, "sec1"],
  ["ec", { namedCurve: "P-384" }, "pkcs8"],
  ["ed25519", {}, "pkcs8"],
]) {
  test(`a client signs in with an ${kind} key in ${format}, saved on Windows`, async (t) => {
    const { publicKey, privateKey } = generateKeyPairSync(kind, options);
    const jwks = { keys: [publicKey.export({ format: "jwk" })] };
    const robot = { client_id: "robot", grant_types: ["client_credentials"], response_types: [], jwks };
    const { url } = await start(t, [{ ...robot, token_endpoint_auth_method: "private_key_jwt" }]);
    const home = scratchHome();
    writeFileSync(join(home.dir, "key.pem"), `\ufeff${privateKey.export({ type: format, format: "pem" }).replaceAll("\n", "\r\n")}`);
    const args = ["--url", url, "--client-credentials", "--client-id", "robot", "--client-key", "key.pem"];
    const { code, stderr } = await run([BINARY, "login", ...args], { home });
    assert.equal(code, 0, stderr);
    assert.equal(await whoami(await connect(t, args, { home })), "robot");
  });
}
