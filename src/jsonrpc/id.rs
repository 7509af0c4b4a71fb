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

    /// Whether `json` is this id, however it is spelled: `1.0` is `1`, and `"\u0061"` is `"a"`.
    pub fn is(&self, json: &str) -> bool {
        const EXACT_BELOW: f64 = (1u64 << 53) as f64;
        *self.0 == *json
            || number(&self.0).is_some_and(|own| own.abs() < EXACT_BELOW && Some(own) == number(json))
            || json::string(&self.0).is_some_and(|own| Some(own) == json::string(json))
    }

    /// Whether `json` is this id, or what is left of it after a peer has rounded it to a double.
    pub fn matches(&self, json: &str) -> bool {
        let is_rounded =
            |own: f64| Some(own) == number(json) && (json.contains(['e', 'E', '.']) || own.to_string() == json);
        self.is(json) || number(&self.0).is_some_and(is_rounded)
    }
}

fn number(json: &str) -> Option<f64> {
    json.parse().ok()
}

impl fmt::Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}
