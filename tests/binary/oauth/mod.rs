//! OAuth, between a scripted authorization server and a guarded MCP server. The browser is a shell script.
#![cfg(unix)]

mod commands;
mod refusals;
mod sharing;
mod signing_in;
mod tokens;
mod world;
