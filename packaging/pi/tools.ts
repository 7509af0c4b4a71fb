// The hub's tools as Pi's.

import type { AgentToolResult, ExtensionAPI, ToolDefinition } from "@earendil-works/pi-coding-agent";
import type { Hub, Progress } from "./hub.ts";

type Tool = Pick<ToolDefinition, "name" | "annotations"> & { title?: string; description?: string; inputSchema?: object };
type Listing = { tools: Tool[]; _meta?: { "mind-elixir-mcp/endpoints"?: string[] } };
type Block = { type: string; text?: string; data?: string; blob?: string; mimeType?: string; uri?: string; resource?: Block };
type Result = { content?: Block[]; structuredContent?: unknown; isError?: boolean };
type Content = AgentToolResult["content"][number];

/** Returns a function that brings Pi's tools in line with the hub's. */
export function followTools(pi: ExtensionAPI, hub: Hub): () => Promise<void> {
  let known = new Map<string, Tool>();
  return async () => {
    const { tools, _meta: meta } = await hub.request<Listing>("tools/list", {});
    const endpoints = new Set(meta?.["mind-elixir-mcp/endpoints"]);
    const current = new Map(tools.map((tool) => [endpoints.has(tool.name) ? tool.name : `mcp_${tool.name}`, tool]));
    for (const [name, tool] of known) {
      // Pi cannot unregister a tool.
      if (!current.has(name)) pi.registerTool({ ...define(name, tool, hub), exposure: "hidden" });
    }
    for (const [name, tool] of current) {
      if (JSON.stringify(tool) !== JSON.stringify(known.get(name))) pi.registerTool(define(name, tool, hub));
    }
    known = current;
  };
}

function define(name: string, tool: Tool, hub: Hub): ToolDefinition {
  return {
    name,
    label: tool.title ?? name,
    description: tool.description ?? name,
    parameters: { type: "object", properties: {}, ...tool.inputSchema },
    annotations: tool.annotations,
    async execute(_id, args, signal, onUpdate) {
      const onProgress = ({ progress, total, message }: Progress) => {
        const count = total === undefined ? progress : `${progress}/${total}`;
        onUpdate?.({ content: [text(`${count} ${message ?? ""}`.trim())], details: undefined });
      };
      const result = await hub.request<Result>("tools/call", { name: tool.name, arguments: args }, { signal, onProgress });
      const content = result.content?.length ? result.content.map(convert) : [text(JSON.stringify(result.structuredContent ?? null))];
      return { content, details: result.structuredContent, isError: result.isError === true };
    },
  };
}

/** Pi takes text and images. Anything else is described, without its data. */
function convert(block: Block): Content {
  const { text: said, data, blob, ...rest } = block.resource ?? block;
  const bytes = data ?? blob;
  if (bytes !== undefined && rest.mimeType?.startsWith("image/")) return { type: "image", data: bytes, mimeType: rest.mimeType };
  return text(said ?? JSON.stringify(rest));
}

function text(said: string): Content {
  return { type: "text", text: said };
}
