// Builds every package from finished binaries. See docs/packaging.md.
//
//   node packaging/build.mjs OUT PLATFORM=BINARY...

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

/** As Node names them: `process.platform`, a hyphen, `process.arch`. */
const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-arm64", "win32-x64"];

const here = import.meta.dirname;
const root = path.dirname(here);

/** @type {(cwd: string, command: string, ...args: string[]) => string} */
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8" });
/** @type {(file: string) => any} */
const readJson = (file) => JSON.parse(fs.readFileSync(file, "utf8"));
/** @type {(file: string, value: object) => void} */
const writeJson = (file, value) => fs.writeFileSync(file, `${JSON.stringify(value, null, 2)}\n`);

/** @type {{name: string, version: string, description: string, license: string, keywords: string[]}} */
const { name, version, description, license, keywords } = JSON.parse(
  run(root, "cargo", "metadata", "--no-deps", "--format-version=1"),
).packages[0];
const repository = process.env.GITHUB_REPOSITORY ?? `OWNER/${name}`;
const registryName = `io.github.${repository.split("/")[0]}/${name}`;

const [folder, ...pairs] = process.argv.slice(2);
const binaries = pairs.map((pair) => ({ platform: pair.split("=")[0], file: pair.slice(pair.indexOf("=") + 1) }));
if (!folder || binaries.length === 0 || binaries.some(({ platform }) => !PLATFORMS.includes(platform))) {
  console.error(`Usage: node packaging/build.mjs OUT PLATFORM=BINARY...\nPlatforms: ${PLATFORMS.join(", ")}`);
  process.exit(2);
}
const out = path.resolve(folder);
fs.mkdirSync(out, { recursive: true });
if (fs.readdirSync(out).length > 0) {
  console.error(`${out} is not empty`);
  process.exit(2);
}
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), `${name}-`));
process.on("exit", () => fs.rmSync(scratch, { recursive: true }));

/**
 * A fresh folder with the licence, and a copy of each file or folder under its key.
 * @param {Record<string, string>} contents
 */
function stage(contents) {
  const staged = fs.mkdtempSync(path.join(scratch, "stage-"));
  const filter = (/** @type {string} */ source) => path.basename(source) !== "node_modules";
  for (const [to, from] of Object.entries({ LICENSE: path.join(root, "LICENSE"), ...contents })) {
    fs.cpSync(from, path.join(staged, to), { recursive: true, dereference: true, filter });
  }
  return staged;
}

/**
 * @param {string} staged
 * @param {object} manifest
 */
function npmPack(staged, manifest) {
  const source = { type: "git", url: `git+https://github.com/${repository}.git` };
  writeJson(path.join(staged, "package.json"), { description, license, ...manifest, version, repository: source });
  run(staged, "npm", "pack", "--silent", "--pack-destination", out);
}

/**
 * The archive, the Claude Desktop bundle and the npm package of one binary.
 * @param {{platform: string, file: string}} binary
 */
function packPlatform({ platform, file }) {
  const [system, cpu] = platform.split("-");
  const program = system === "win32" ? `${name}.exe` : name;
  const stem = path.join(out, `${name}-${version}-${platform}`);
  const staged = stage({ [program]: file, "README.md": path.join(root, "README.md") });
  fs.chmodSync(path.join(staged, program), 0o755);

  const files = fs.readdirSync(staged);
  if (system === "win32") run(staged, "zip", "--quiet", `${stem}.zip`, ...files);
  else run(staged, "tar", "-czf", `${stem}.tar.gz`, ...files);

  const manifest = { name, version, description, license, keywords, ...readJson(path.join(here, "manifest.json")) };
  manifest.server.entry_point = program;
  manifest.server.mcp_config.command = `\${__dirname}/${program}`;
  manifest.compatibility = { platforms: [system] };
  writeJson(path.join(staged, "manifest.json"), manifest);
  run(here, "npm", "exec", "--no", "--", "mcpb", "pack", staged, `${stem}.mcpb`);

  npmPack(staged, { name: `${name}-${platform}`, os: [system], cpu: [cpu], files: [program], preferUnplugged: true });
}

function packLauncher() {
  const staged = stage({ ".": path.join(here, "npm"), "README.md": path.join(root, "README.md") });
  const optionalDependencies = Object.fromEntries(PLATFORMS.map((platform) => [`${name}-${platform}`, version]));
  const manifest = readJson(path.join(staged, "package.json"));
  npmPack(staged, { ...manifest, keywords, mcpName: registryName, optionalDependencies });
}

function packPiExtension() {
  const staged = stage({ ".": path.join(here, "pi") });
  const manifest = readJson(path.join(staged, "package.json"));
  npmPack(staged, { ...manifest, dependencies: { ...manifest.dependencies, [name]: version } });
}

function writeRegistryEntry() {
  const entry = { name: registryName, description, version, ...readJson(path.join(here, "server.json")) };
  entry.packages[0].version = version;
  entry.repository = { url: `https://github.com/${repository}`, source: "github" };
  writeJson(path.join(out, "server.json"), entry);
}

function writeChecksums() {
  const hash = (/** @type {string} */ file) => createHash("sha256").update(fs.readFileSync(path.join(out, file)));
  const lines = fs.readdirSync(out).map((file) => `${hash(file).digest("hex")}  ${file}\n`);
  fs.writeFileSync(path.join(out, "SHA256SUMS"), lines.join(""));
}

binaries.forEach(packPlatform);
packLauncher();
packPiExtension();
writeRegistryEntry();
writeChecksums();
console.log(fs.readdirSync(out).join("\n"));
