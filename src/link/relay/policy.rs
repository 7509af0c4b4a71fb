//! How patient a link is.

use std::time::Duration;

use crate::link::Role;
use crate::settings::{Settings, is_loopback, redacted};

/// Hosts give up after 30 to 60 s, and people take longer to sign in.
pub const SIGN_IN_PATIENCE: Duration = Duration::from_secs(20);
const HTTP_HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);
/// `npx` and `uvx` may have to download the server first.
const PROGRAM_HANDSHAKE_LIMIT: Duration = Duration::from_secs(60);
const HEALTH_INTERVAL: Duration = Duration::from_secs(30);

pub struct Policy {
    /// What messages call the server.
    pub server: String,
    pub retries: u32,
    pub retry_delay: Duration,
    pub timeout: Option<Duration>,
    pub handshake_limit: Duration,
    pub sign_in_patience: Option<Duration>,
    pub health_interval: Option<Duration>,
    /// Reconnects with nothing to send, and never gives up.
    pub persistent: bool,
    /// Looks for an absent server every second, without backing off.
    pub watchful: bool,
    /// Connects only when there is something to send.
    pub lazy: bool,
    pub may_open_browser: bool,
}

impl Policy {
    pub fn new(settings: &Settings, role: Role) -> Self {
        let is_hub = matches!(role, Role::Hub { .. });
        let (server, handshake_limit) = match &settings.program {
            Some(program) if is_hub => {
                (program.command.clone(), PROGRAM_HANDSHAKE_LIMIT.max(settings.timeout.unwrap_or_default()))
            }
            Some(program) => (program.command.clone(), settings.timeout.unwrap_or(PROGRAM_HANDSHAKE_LIMIT)),
            None => (redacted(&settings.url), settings.timeout.unwrap_or(HTTP_HANDSHAKE_LIMIT)),
        };
        Self {
            server,
            retries: settings.retries,
            retry_delay: settings.retry_delay,
            timeout: settings.timeout,
            handshake_limit,
            sign_in_patience: (!matches!(role, Role::Command { .. })).then_some(SIGN_IN_PATIENCE),
            health_interval: is_hub.then_some(HEALTH_INTERVAL),
            persistent: is_hub || (role == Role::Bridge && settings.wait),
            watchful: settings.program.is_none() && (settings.wait || (is_hub && is_loopback(&settings.url))),
            may_open_browser: role != Role::Command { attended: false },
            lazy: role == Role::Hub { lazy: true },
        }
    }
}
