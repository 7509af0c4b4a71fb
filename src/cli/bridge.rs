//! No command: the bridge.

use std::process::ExitCode;

use anyhow::Result;

use super::{Args, Command, Options, block_on, start_logging, usage};
use crate::bridge::{self, End};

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
    let settings = args.settings()?;
    let _logging = start_logging(&settings, Vec::new())?;
    // It fails only to start, for a bad option.
    let end = block_on(bridge::run(settings)).map_err(usage)?;
    Ok(if end == End::Done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
