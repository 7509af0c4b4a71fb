"use strict";

/**
 * The path of the native binary, which npm installed as the optional dependency for this platform.
 * @returns {string}
 */
function binaryPath() {
  const name = `mind-elixir-mcp-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/mind-elixir-mcp${process.platform === "win32" ? ".exe" : ""}`);
  } catch (cause) {
    const fix = "Install again without --omit=optional; if this platform has no package, build with cargo.";
    throw new Error(`the package ${name} is not installed. ${fix}`, { cause });
  }
}

module.exports = { binaryPath };
