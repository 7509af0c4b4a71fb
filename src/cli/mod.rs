//! The command line: flags and commands become settings, and results are printed for people.

mod account;
mod args;
mod bridge;
mod help;
mod inspect;
mod manage;
mod print;
mod serve;
mod setup;

use std::fmt;
use std::process::ExitCode;

use anyhow::{Context, Result};

use self::args::{Args, Parsed};
use crate::logging::{self, Logging, Sink};
use crate::settings::Settings;

const PROGRAM: &str = env!("CARGO_PKG_NAME");

struct Command {
    name: &'static str,
    /// What follows the name in the usage line.
    usage: &'static str,
    about: &'static str,
    flags: &'static [Flag],
    options: Options,
    run: fn(Args) -> Result<ExitCode>,
}

/// A flag that belongs to a command rather than to the table of options.
struct Flag {
    name: &'static str,
    /// What the help calls its value; `None` for a switch.
    value: Option<&'static str>,
    help: &'static str,
}

/// Which rows of the table of options a command takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Options {
    None,
    /// Those about logging.
    Process,
    /// Those about one server.
    Server,
    All,
}

/// A mistake in the command line, which exits with 2.
#[derive(Debug)]
struct Usage(String);

impl fmt::Display for Usage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

fn usage(mistake: impl fmt::Display) -> anyhow::Error {
    Usage(format!("{mistake:#}")).into()
}

fn commands() -> impl Iterator<Item = &'static Command> {
    [setup::COMMANDS, account::COMMANDS, serve::COMMANDS, manage::COMMANDS, inspect::COMMANDS].into_iter().flatten()
}

pub fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        print::note(format!("{PROGRAM}: {error:#}"));
        if error.is::<Usage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
    })
}

fn run() -> Result<ExitCode> {
    match args::parse(std::env::args_os().skip(1).collect()).map_err(usage)? {
        Parsed::Run(command, args) => return (command.run)(args),
        Parsed::Help(command) => print::text(help::page(command)),
        Parsed::Version => print::line(env!("CARGO_PKG_VERSION")),
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs `work` to its end on this thread, then any token refresh, and waits for nothing else, such as a blocked read.
fn block_on<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Waking a task is free, whereas waking the future of `block_on` costs a system call.
    let outcome = runtime.block_on(runtime.spawn(work));
    runtime.block_on(crate::transport::oauth::finish_refreshes());
    runtime.shutdown_background();
    outcome?
}

/// Starts the logs that `settings` ask for, and `more`.
fn start_logging(settings: &Settings, mut more: Vec<Sink>) -> Result<Logging> {
    if let Some(path) = &settings.log_file {
        more.push(logging::daily_file(path).with_context(|| format!("--log-file {}", path.display())).map_err(usage)?);
    }
    Ok(logging::start(settings.log_level, more))
}
