//! A stdio-to-HTTP bridge for MCP servers. `docs/architecture.md` is the map; the library is not a public API.

pub mod bridge;
pub mod cli;
pub mod config;
pub mod hosts;
pub mod hub;
pub mod jsonrpc;
pub mod link;
pub mod logging;
pub mod settings;
pub mod state;
pub mod stdio;
pub mod transport;
pub mod valve;
