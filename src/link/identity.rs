//! What we say of ourselves in a handshake.

use serde_json::{Value, json};

/// The revisions with a handshake, the newest first.
pub const LEGACY_VERSIONS: [&str; 4] = [NEWEST_LEGACY_VERSION, "2025-06-18", "2025-03-26", OLDEST_VERSION];
pub const NEWEST_LEGACY_VERSION: &str = "2025-11-25";
pub const OLDEST_VERSION: &str = "2024-11-05";

/// Our `clientInfo` or `serverInfo`.
pub fn own_info() -> Value {
    json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")})
}
