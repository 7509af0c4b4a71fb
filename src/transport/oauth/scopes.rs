//! A set of OAuth scopes, in the order in which they were first named.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// OpenID providers give a refresh token only for this scope.
pub const OFFLINE_ACCESS: &str = "offline_access";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Scopes(Vec<String>);

impl Scopes {
    pub fn parse(text: &str) -> Self {
        let mut seen = HashSet::new();
        Self(text.split_whitespace().filter(|scope| seen.insert(*scope)).map(str::to_owned).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, scope: &str) -> bool {
        self.0.iter().any(|own| own == scope)
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.with(other).0.len() == self.0.len()
    }

    pub fn with(&self, more: impl fmt::Display) -> Self {
        Self::parse(&format!("{self} {more}"))
    }

    pub fn each(&self) -> impl Iterator<Item = oauth2::Scope> {
        self.0.iter().cloned().map(oauth2::Scope::new)
    }
}

impl fmt::Display for Scopes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0.join(" "))
    }
}

impl From<String> for Scopes {
    fn from(text: String) -> Self {
        Self::parse(&text)
    }
}

impl From<Scopes> for String {
    fn from(scopes: Scopes) -> Self {
        scopes.to_string()
    }
}
