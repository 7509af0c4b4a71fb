//! OAuth, as a hook of the HTTP transport. Nothing here runs until a server sends a challenge.

use http::{HeaderMap, HeaderValue, StatusCode};

use crate::settings::Settings;

pub struct Authorizer;

impl Authorizer {
    /// Does no I/O. `None` where the user sends an `Authorization` header of their own.
    pub fn new(_settings: &Settings) -> Option<Self> {
        None
    }

    /// The `Authorization` header for the next request, refreshed if it is about to expire.
    pub async fn bearer(&self) -> Option<HeaderValue> {
        None
    }

    /// Sees the head of each response, with the header that its request carried. Returns whether it is a challenge
    /// that [`Self::authorize`] will meet, after which the request is sent again.
    pub fn is_challenge(
        &self,
        _status: StatusCode,
        _headers: &HeaderMap,
        _sent: Option<&HeaderValue>,
        _in_session: bool,
    ) -> bool {
        false
    }

    /// Meets the pending challenge, if there is one, in bounded time. It involves a person only if `attended`, and
    /// first tells `waiting` what they must do. It may be dropped at any await.
    pub async fn authorize(&self, _attended: bool, _waiting: impl Fn(String) + Send + Sync) -> anyhow::Result<()> {
        Ok(())
    }
}
