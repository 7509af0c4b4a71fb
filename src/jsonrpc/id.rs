//! Request ids, kept as they were written.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::json;

/// The random part keeps our ids apart from those of a host, a server, or another bridge in the same chain.
static OWN_PREFIX: LazyLock<String> = LazyLock::new(|| format!("\"bridge-{:016x}-", RandomState::new().hash_one(0)));

/// The JSON source of an id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id(Box<str>);

impl Id {
    pub fn new(json: &str) -> Self {
        Self(json.into())
    }

    /// An id for a request of our own, which no other request has.
    pub fn fresh() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(1);
        Self(format!("{}{}\"", *OWN_PREFIX, COUNT.fetch_add(1, Ordering::Relaxed)).into())
    }

    pub fn is_own(json: &str) -> bool {
        json.starts_with(&*OWN_PREFIX)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `json` is this id as a peer may write it back after parsing it: `1.0` as `1`, `"\u0061"` as `"a"`, a
    /// long integer rounded to a double.
    pub fn matches(&self, json: &str) -> bool {
        let number = |json: &str| json.parse::<f64>().ok();
        *self.0 == *json
            || number(&self.0).is_some_and(|own| Some(own) == number(json))
            || json::string(&self.0).is_some_and(|own| Some(own) == json::string(json))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}
