// The real servers that tests reach over HTTP, as arguments for `startServer`.

import { PYTHON, inProject, tool } from "../support.mjs";

const python = [PYTHON, inProject("tests/interop/servers/python_server.py")];

export const everything = [[tool("mcp-server-everything"), "streamableHttp"]];
export const everythingSse = [[tool("mcp-server-everything"), "sse"], { path: "/sse" }];
export const pythonHttp = [[...python, "streamable-http"]];
export const pythonSse = [[...python, "sse"], { path: "/sse" }];
export const modern = [["node", inProject("tests/interop/servers/modern_server.mjs")]];
export const rmcp = [["sh", "-c", 'exec "$0" --serve "$PORT"', inProject("target/debug/examples/demo")]];
