//! What a 401 or a 403 asks for, from its `WWW-Authenticate` header (RFC 9110, 11.6.1).

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, StatusCode};

use super::scopes::Scopes;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Challenge {
    pub resource_metadata: Option<String>,
    pub scopes: Scopes,
    /// The token is good, and not enough.
    pub lacks_scope: bool,
}

impl Challenge {
    /// `None` if a bearer token would not help. A 401 with no header counts: revision 2025-03-26 asks for none.
    pub fn of(status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        let values = headers.get_all(WWW_AUTHENTICATE).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let list = values.collect::<Vec<_>>().join(",");
        let challenge = if list.is_empty() { Self::default() } else { Self::parse(&list)? };
        (status == StatusCode::UNAUTHORIZED || status == StatusCode::FORBIDDEN && challenge.lacks_scope)
            .then_some(challenge)
    }

    /// What a list of challenges says under `Bearer`. There may be several: a gateway adds its own to the server's.
    pub fn parse(mut rest: &str) -> Option<Self> {
        let (mut found, mut is_bearer) = (None::<Self>, false);
        loop {
            rest = rest.trim_start_matches([',', ' ', '\t']);
            let (name, after) = rest.split_at(rest.find([',', ' ', '\t', '=']).unwrap_or(rest.len()));
            match after.trim_start().strip_prefix('=') {
                Some(after) => {
                    let value;
                    (value, rest) = split_value(after.trim_start());
                    if let Some(challenge) = found.as_mut().filter(|_| is_bearer) {
                        challenge.set(name, value);
                    }
                }
                None if name.is_empty() => return found,
                None => {
                    (is_bearer, rest) = (name.eq_ignore_ascii_case("Bearer"), after);
                    found = found.or(is_bearer.then(Self::default));
                }
            }
        }
    }

    fn set(&mut self, name: &str, value: String) {
        match name.to_ascii_lowercase().as_str() {
            "resource_metadata" => self.resource_metadata = Some(value),
            "scope" => self.scopes = value.into(),
            "error" => self.lacks_scope = value == "insufficient_scope",
            _ => {}
        }
    }
}

/// A token or a quoted string, and what follows it.
fn split_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([',', ' ', '\t']).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let (mut value, mut chars) = (String::new(), quoted.chars());
    while let Some(next) = chars.next().filter(|next| *next != '"') {
        value.extend(if next == '\\' { chars.next() } else { Some(next) });
    }
    (value, chars.as_str())
}
