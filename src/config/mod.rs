//! The server files of the user and of a project: where they are, what they say, and how they are changed.

mod adapter;
mod approvals;
pub mod document;
mod entry;
mod file;
mod ledger;
pub mod log;
mod portable;
pub mod secrets;
mod server;
mod source;
mod watch;

pub use entry::Entry;
pub use file::{PROJECT_FILE, Scope, ServerFile};
pub use ledger::Lock;
pub use server::{EndpointMode, Kind, Server, ToolFilter, Trust};
pub use source::{Config, Problem, Source};
pub use watch::{Update, Watch, request_refresh};

#[cfg(test)]
mod tests;
