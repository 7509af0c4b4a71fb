//! The real binary, between a scripted host and real or scripted servers.

mod bridge;
mod hub;
mod manage;
mod oauth;
mod setup;
mod support;
