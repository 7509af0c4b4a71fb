//! A message is its bytes plus a peek at the envelope. Nothing here builds a JSON tree.

mod id;
pub mod json;
mod lines;
mod message;
mod outline;

pub use id::Id;
pub use lines::{Line, Lines};
pub use message::{Invalid, Kind, Message};
pub use outline::Outline;

/// JSON-RPC error codes that we write or act on.
pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    /// Every failure between the host and the server.
    pub const BRIDGE: i64 = -32000;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
}

#[cfg(test)]
mod tests;
