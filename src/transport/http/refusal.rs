//! What an HTTP error says about the message that got it.

use std::time::{Duration, SystemTime};

use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use url::Url;

use crate::jsonrpc::{Message, code};
use crate::settings::redacted;
use crate::transport::{Class, Failure};

const LONGEST_WAIT: Duration = Duration::from_secs(10);
const UNSTATED_WAIT: Duration = Duration::from_secs(1);

/// The body is not quoted in the cause: servers echo credentials in it.
pub fn classify(url: &Url, status: StatusCode, headers: &HeaderMap, body: String, in_session: bool) -> Failure {
    let speaks_of_session = body.to_ascii_lowercase().contains("session");
    let is_error = |reply: &Message| reply.parts().iter().any(|part| part.error_code().is_some());
    let mut reply = Message::parse(body).ok().filter(is_error);
    let may_be_session = in_session && reply.as_ref().and_then(Message::error_code) != Some(code::METHOD_NOT_FOUND);
    let mut cause = format!("{} answered HTTP {status}", redacted(url));
    let class = match status.as_u16() {
        404 if may_be_session => Class::SessionLost,
        // "Method not found" is more likely about the method.
        404 if in_session => Class::Suspect,
        400 | 422 if may_be_session => Class::Suspect,
        401 if may_be_session && !headers.contains_key(WWW_AUTHENTICATE) => Class::Suspect,
        503 if may_be_session && speaks_of_session => Class::Suspect,
        429 => match retry_after(headers).unwrap_or(UNSTATED_WAIT) {
            wait if wait <= LONGEST_WAIT => Class::Throttled(wait),
            wait => {
                cause += &format!("; try again in {} s", wait.as_secs_f64().ceil());
                reply = None;
                Class::Refused
            }
        },
        500.. => Class::Unknown,
        _ => Class::Refused,
    };
    Failure { class, cause, status: Some(status.as_u16()), reply }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}
