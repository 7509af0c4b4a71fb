//! Commands that show and change the files of servers.

mod add;
mod change;
pub mod editor;
pub mod lookup;
mod show;
mod transfer;

use std::process::ExitCode;

use serde_json::Value;

use super::{Args, Command, Flag, print};

pub const COMMANDS: &[Command] = &[
    add::ADD,
    change::REMOVE,
    show::LIST,
    change::CONNECT,
    change::DISCONNECT,
    transfer::MOVE,
    transfer::IMPORT,
    transfer::EXPORT,
    change::APPROVE,
    change::REFRESH,
    show::SCOPES,
    show::LOGS,
];

pub const JSON: Flag = Flag { name: "json", value: None, help: "Print JSON, for scripts" };

pub const NO_SERVERS: &str = concat!("There are no servers; see `", env!("CARGO_PKG_NAME"), " add --help`");

/// Prints the result of a command: `json` for scripts, or `text` for people.
pub fn report(args: &Args, json: Value, text: impl AsRef<str>) {
    if args.has(JSON.name) { print::json(format!("{json:#}")) } else { print::text(text) }
}

/// The rows under their headings, or `otherwise` if there are none.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>, otherwise: &str) -> String {
    let rows: Vec<_> = [headings.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect();
    if rows.len() > 1 { print::aligned(&rows) } else { otherwise.to_owned() }
}

pub fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
