//! Why a message got no reply. The class says whether it can have run; the text is only for people.

use std::time::Duration;

use crate::jsonrpc::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Never sent: there was no connection.
    Unreachable,
    /// Refused unrun: the session is gone.
    SessionLost,
    /// Refused, either for a lost session or for a fault in the message itself.
    Suspect,
    /// Refused unrun, until this much time has passed.
    Throttled(Duration),
    /// Refused unrun, until the transport has signed in, which it does on the next `Open`.
    Unauthorized,
    /// Never sent: signing in takes a person, and the attempt was unattended.
    NeedsPerson,
    /// Refused for good.
    Refused,
    /// Nothing at this address that we can speak MCP with.
    Unusable,
    /// It may have run.
    Unknown,
}

impl Class {
    /// The message has not run, and goes out again as it is once the obstacle is gone.
    pub fn is_postponement(self) -> bool {
        matches!(self, Self::Unreachable | Self::Unauthorized | Self::Throttled(_))
    }

    /// A stream that failed like this may open if it is asked for again.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Unreachable | Self::Unknown | Self::Throttled(_))
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub class: Class,
    /// Names the server and the cause, and holds no secret.
    pub cause: String,
    pub status: Option<u16>,
    /// The server's own JSON-RPC error, if it gave one.
    pub reply: Option<Message>,
}

impl Failure {
    pub fn new(class: Class, cause: impl Into<String>) -> Self {
        Self { class, cause: cause.into(), status: None, reply: None }
    }

    pub fn reclassed(self, class: Class) -> Self {
        Self { class, ..self }
    }

    /// What to tell a message that was only waiting: it has not run, whatever became of the one that failed.
    pub fn for_unsent(&self) -> Self {
        Self::new(Class::Refused, self.cause.clone())
    }

    pub fn code(&self) -> Option<i64> {
        self.reply.as_ref()?.error_code()
    }

    /// Whether the server is absent, rather than present and saying no. A gateway says so with 502 to 504.
    pub fn is_absence(&self) -> bool {
        match self.status {
            Some(status) => matches!(status, 502..=504),
            None => matches!(self.class, Class::Unreachable | Class::Unknown) && self.reply.is_none(),
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.cause)?;
        self.reply.as_ref().and_then(Message::error_message).map_or(Ok(()), |theirs| write!(out, ": {theirs}"))
    }
}

impl std::error::Error for Failure {}

/// What to say of a message over `limit` bytes.
pub fn too_large(limit: usize) -> String {
    format!("a message is larger than the limit of {} MiB (--max-message)", limit >> 20)
}
