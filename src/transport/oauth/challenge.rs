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
        let mut values = headers.get_all(WWW_AUTHENTICATE).iter();
        let challenge = match values.find_map(|value| Self::parse(&String::from_utf8_lossy(value.as_bytes()))) {
            None if !headers.contains_key(WWW_AUTHENTICATE) => Self::default(),
            found => found?,
        };
        (status == StatusCode::UNAUTHORIZED || status == StatusCode::FORBIDDEN && challenge.lacks_scope)
            .then_some(challenge)
    }

    /// The first `Bearer` challenge of a header, which may list other schemes around it.
    pub fn parse(mut rest: &str) -> Option<Self> {
        let mut found: Option<Self> = None;
        loop {
            rest = rest.trim_start_matches([',', ' ', '\t']);
            let (name, after) = rest.split_at(rest.find([',', ' ', '\t', '=']).unwrap_or(rest.len()));
            match after.trim_start().strip_prefix('=') {
                Some(after) => {
                    let value;
                    (value, rest) = split_value(after.trim_start());
                    if let Some(challenge) = &mut found {
                        challenge.set(name, value);
                    }
                }
                None if name.is_empty() || found.is_some() => return found,
                None => (found, rest) = (name.eq_ignore_ascii_case("Bearer").then(Self::default), after),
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
