//! No command: the bridge.

use std::process::ExitCode;

use anyhow::Result;

use super::{Args, Command, Options};

pub const COMMAND: Command = Command {
    name: "",
    usage: "[OPTIONS]",
    about: "Connects an MCP host on stdio to Mind Elixir Desktop, or to any other MCP server on HTTP",
    flags: &[],
    options: Options::All,
    run,
};

fn run(args: Args) -> Result<ExitCode> {
    args.at_most(0)?;
    args.settings()?;
    anyhow::bail!("the bridge is not built yet")
}
