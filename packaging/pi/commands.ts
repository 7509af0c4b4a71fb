// Slash commands, each of which runs the binary. They are not called `/mcp`, which would switch off Pi's own MCP.

import { homedir } from "node:os";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { binary } from "./hub.ts";

/** Not `approve`, which can ask for consent only on a terminal. */
const COMMANDS = "add remove list connect disconnect tools resources prompts status refresh scopes move export import logs".split(" ");

export function registerCommands(pi: ExtensionAPI): void {
  async function run(words: string[], context: ExtensionContext): Promise<void> {
    if (!COMMANDS.includes(words[0])) {
      return context.ui.notify(`Usage: /hub COMMAND [--help], with one of: ${COMMANDS.join(", ")}`, "warning");
    }
    const { stdout, stderr, code } = await pi.exec(binary(), words, { cwd: context.cwd });
    const said = (stdout + stderr).trimEnd() || (code === 0 ? "Done" : `Cannot run ${binary()}`);
    context.ui.notify(said, code === 0 ? "info" : "error");
  }

  pi.registerCommand("hub", {
    description: "Manage the MCP servers of mind-elixir-mcp",
    getArgumentCompletions: (typed) => COMMANDS.filter((name) => name.startsWith(typed)).map((name) => ({ value: name, label: name })),
    handler: (line, context) => run(split(line), context),
  });
  for (const [name, description] of [["status", "Reach each MCP server"], ["logs", "Show or clear the log of the MCP servers"]]) {
    pi.registerCommand(`hub-${name}`, { description, handler: (line, context) => run([name, ...split(line)], context) });
  }
}

/** Words as a shell would pass them: quotes keep spaces, and `~/` is the home folder. Nothing else is expanded. */
function split(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'|^~(?=[/\\])/g, (_, double, single) => double ?? single ?? homedir()));
}
