// Gives Pi the tools of `mind-elixir-mcp serve`, and the commands that manage its servers.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { registerCommands } from "./commands.ts";
import { type Form, askPerson } from "./dialog.ts";
import { Hub } from "./hub.ts";
import { followTools } from "./tools.ts";

export default function extension(pi: ExtensionAPI): void {
  let hub: Hub | undefined;
  let listed: Promise<void> | undefined;

  async function connect(started: Hub, context: ExtensionContext): Promise<void> {
    const report = (error: unknown) => {
      if (hub === started) context.ui.notify(String(error), "error");
    };
    const list = followTools(pi, started);
    started.on("notifications/tools/list_changed", () => (listed = list().catch(report)));
    started.on("elicitation/create", (form, signal) => askPerson(context.ui, form as Form, signal));
    void started.ended.then(report);
    try {
      // With no dialogs, the hub asks for a confirmation through the model.
      await started.greet(context.hasUI ? { elicitation: { form: {} } } : {});
      await list();
    } catch (error) {
      report(error);
    }
  }

  pi.on("session_start", (_event, context) => {
    hub = new Hub(context.cwd);
    listed = connect(hub, context);
  });
  // Pi starts at once, and only a prompt waits for the tools.
  pi.on("before_agent_start", () => listed);
  pi.on("session_shutdown", async () => {
    const running = hub;
    hub = undefined;
    await running?.close();
  });
  registerCommands(pi);
}
