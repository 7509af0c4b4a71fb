// An elicitation as Pi's dialogs: one to confirm, and then one for each field that it asks for.

import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";

type Choice = { const: string; title?: string };
type Field = { type?: string; title?: string; description?: string; enum?: string[]; oneOf?: Choice[] };
export type Form = { message: string; requestedSchema?: { properties?: Record<string, Field>; required?: string[] } };
type Answer = { action: "accept" | "decline" | "cancel"; content?: Record<string, unknown> };

export async function askPerson(ui: ExtensionUIContext, form: Form, signal: AbortSignal): Promise<Answer> {
  if (!(await ui.confirm("An MCP server needs your answer", form.message, { signal }))) return { action: "decline" };
  const content: Record<string, unknown> = {};
  for (const [name, field] of Object.entries(form.requestedSchema?.properties ?? {})) {
    content[name] = await askField(ui, field.title ?? name, field, signal);
    if (content[name] === undefined && form.requestedSchema?.required?.includes(name)) return { action: "cancel" };
  }
  return { action: "accept", content };
}

async function askField(ui: ExtensionUIContext, title: string, field: Field, signal: AbortSignal): Promise<unknown> {
  if (field.type === "boolean") return ui.confirm(title, field.description ?? "", { signal });
  const choices = field.enum ?? field.oneOf?.map((choice) => choice.const);
  if (choices) return ui.select(title, choices, { signal });
  const typed = await ui.input(title, field.description, { signal });
  if (!typed?.trim()) return undefined;
  if (field.type === "array") return typed.split(",").map((item) => item.trim());
  if (field.type !== "number" && field.type !== "integer") return typed;
  return Number.isFinite(Number(typed)) ? Number(typed) : askField(ui, title, { ...field, description: "A number" }, signal);
}
