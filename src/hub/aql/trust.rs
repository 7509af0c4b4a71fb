//! Trust levels: which calls run, which are refused, and which wait for a confirmation.

use std::collections::{HashSet, VecDeque};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use ring::rand::{SystemRandom, generate};
use serde_json::json;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::canonical;
use super::envelope::{self, Refusal};
use crate::config::{Kind, Trust};
use crate::jsonrpc::{Message, json};
use crate::state;

/// The parameter that carries a confirmation.
pub const TOKEN: &str = "confirmation_token";
const LIFETIME: Duration = Duration::from_secs(5 * 60);
const MOST_TOKENS: usize = 1024;
/// How much of a call's parameters a person is shown, in characters.
const SHOWN: usize = 2000;

/// Tells our tokens from those of a server, which may be another hub.
static OWN_PREFIX: LazyLock<String> = LazyLock::new(|| format!("conf_{:.8}", random().unwrap_or_default()));

/// One thing that a call would do. A batch has several.
pub struct Act<'a> {
    pub operation: &'a str,
    pub kind: Kind,
    pub destructive: bool,
    /// JSON source, with no token in it.
    pub params: &'a str,
}

/// The tokens that came with a call.
pub struct Shown<'a> {
    pub tokens: &'a [String],
    /// Whether the server has confirmations of its own, so that a token unknown to us is no mistake.
    pub may_be_foreign: bool,
}

/// What a confirmation covers.
#[derive(Clone)]
pub struct Consent {
    /// A digest of each act.
    scope: Vec<String>,
    destructive: Vec<String>,
    /// The tokens that came with the call.
    spent: Vec<String>,
}

pub enum Verdict {
    /// With the confirmation that it needed, if any.
    Run(Option<Consent>),
    /// Put this question to the person.
    Ask(String, Consent),
}

/// Guards one server.
pub struct Gate {
    server: String,
    level: Trust,
    /// The operations that a developer has confirmed.
    confirmed: HashSet<String>,
    /// The oldest first.
    grants: VecDeque<Grant>,
}

struct Grant {
    token: String,
    consent: Consent,
    expires: SystemTime,
    used: bool,
}

impl Gate {
    pub fn new(server: &str, level: Trust) -> Self {
        Self { server: server.to_owned(), level, confirmed: HashSet::new(), grants: VecDeque::new() }
    }

    pub fn may_confirm(&self) -> bool {
        matches!(self.level, Trust::User | Trust::Developer)
    }

    /// `can_ask` says whether the host can put a question to the person.
    pub fn check(&mut self, acts: &[Act], shown: &Shown, can_ask: bool, now: SystemTime) -> Result<Verdict, Refusal> {
        if let Some(act) = acts.iter().find(|act| self.level == Trust::Untrusted && act.kind != Kind::Read) {
            let (server, operation) = (&self.server, act.operation);
            return Err(Refusal::denied(&format!("'{server}' is untrusted, and '{operation}' is not a read")));
        }
        let needs_consent =
            |act: &&Act| act.destructive && self.level != Trust::Admin && !self.confirmed.contains(act.operation);
        let risky: Vec<_> = acts.iter().filter(needs_consent).collect();
        if risky.is_empty() {
            return Ok(Verdict::Run(None));
        }
        let consent = Consent {
            scope: acts.iter().map(|act| state::digest([act.operation, &canonical(act.params)])).collect(),
            destructive: risky.iter().map(|act| act.operation.to_owned()).collect(),
            spent: shown.tokens.to_vec(),
        };
        let is_ours_to_judge = |token: &&String| {
            !shown.may_be_foreign || is_own(token) || self.grants.iter().any(|grant| grant.token == **token)
        };
        match shown.tokens.iter().find(is_ours_to_judge).map(|token| self.redeem(token, &consent, now)) {
            Some(Ok(())) => {
                self.note_given(&consent);
                Ok(Verdict::Run(Some(consent)))
            }
            _ if can_ask => Ok(Verdict::Ask(self.question(&risky), consent)),
            Some(Err(refusal)) => Err(refusal),
            None => Err(self.demand_token(&risky, consent, now)),
        }
    }

    pub fn note_given(&mut self, consent: &Consent) {
        if self.level == Trust::Developer {
            self.confirmed.extend(consent.destructive.iter().cloned());
        }
    }

    /// If the server answers a confirmed call with a token of its own, the call stays confirmed under that token.
    pub fn note_reply(&mut self, consent: &Consent, reply: &Message, now: SystemTime) {
        let key = json::quote(TOKEN);
        for text in envelope::texts(reply) {
            let mut values = text.split(&key).skip(1).filter_map(|rest| rest.trim_start().strip_prefix(':'));
            let token = values.find_map(|value| value.trim_start().strip_prefix('"')?.split('"').next());
            // A server may echo the token that it has just taken, which must not make it good again.
            if let Some(token) = token.filter(|token| !consent.spent.iter().any(|spent| spent == token)) {
                self.grant(token.to_owned(), consent.clone(), now);
            }
        }
    }

    fn grant(&mut self, token: String, consent: Consent, now: SystemTime) {
        let consent = Consent { spent: Vec::new(), ..consent };
        self.grants.retain(|grant| grant.token != token);
        if self.grants.len() == MOST_TOKENS {
            self.grants.pop_front();
        }
        self.grants.push_back(Grant { token, consent, expires: now + LIFETIME, used: false });
    }

    fn redeem(&mut self, token: &str, consent: &Consent, now: SystemTime) -> Result<(), Refusal> {
        let fits = |given: &Consent| match is_own(token) {
            true => given.scope == consent.scope,
            // A server that halts a batch for a confirmation is sent the rest of it.
            false => given.scope.ends_with(&consent.scope),
        };
        let (code, fault) = match self.grants.iter_mut().find(|grant| grant.token == token) {
            None => ("TOKEN_INVALID", "is not valid"),
            Some(grant) if grant.used => ("TOKEN_ALREADY_USED", "has been used already"),
            Some(grant) if now > grant.expires => ("TOKEN_EXPIRED", "has expired"),
            Some(grant) if !fits(&grant.consent) => ("TOKEN_SCOPE_MISMATCH", "is for another operation or parameters"),
            Some(grant) => {
                grant.used = true;
                return Ok(());
            }
        };
        let message = format!("The confirmation token {fault}. Call without it to get a new one.");
        Err(Refusal::new(code, message, json!({"token": token})))
    }

    fn demand_token(&mut self, risky: &[&Act], consent: Consent, now: SystemTime) -> Refusal {
        let Some(token) = random().map(|random| format!("{}{random}", *OWN_PREFIX)) else {
            return Refusal::new("INTERNAL_ERROR", "The system gave no random bytes for a confirmation token", "{}");
        };
        let details = json!({
            "operation": consent.destructive.first(),
            "danger_level": "destructive",
            "confirmation_message": self.question(risky),
            TOKEN: token,
            "expires_at": OffsetDateTime::from(now + LIFETIME).format(&Rfc3339).ok(),
        });
        self.grant(token, consent, now);
        let message = "This operation requires confirmation, and has not run. Ask the user. Only if they agree, send \
                       the same call again with confirmation_token added to its parameters.";
        Refusal::new("CONFIRMATION_REQUIRED", message, details)
    }

    fn question(&self, risky: &[&Act]) -> String {
        let acts: String = risky.iter().map(|act| format!("\n{} {}", act.operation, abridged(act.params))).collect();
        let again = if self.level == Trust::Developer { " A yes also holds for its later calls." } else { "" };
        format!("Run this on '{}'? It may delete or overwrite data.{again}{acts}", self.server)
    }
}

/// Notes the token in an object of parameters. Returns them without it, if there is one, and whether it is ours.
pub fn take_token(params: &str, tokens: &mut Vec<String>) -> Option<(String, bool)> {
    let value = json::get(params, &[TOKEN])?;
    let token = json::string(value).filter(|token| !token.is_empty());
    let is_ours = token.as_deref().is_some_and(is_own);
    tokens.extend(token.map(String::from));
    Some((json::splice(params, &[TOKEN], None), is_ours))
}

fn is_own(token: &str) -> bool {
    token.starts_with(&*OWN_PREFIX)
}

/// Each value is cut by itself, so that a long one cannot push another out of sight.
fn abridged(params: &str) -> String {
    let members = json::members(params);
    let room = (SHOWN / members.len().max(1)).max(100);
    let cut = |value: &str| match value.char_indices().nth(room) {
        Some((end, _)) => format!("{}...", &value[..end]),
        None => value.to_owned(),
    };
    json::object(members.iter().map(|(key, value)| (key, cut(value))))
}

/// 128 bits, in hexadecimal.
fn random() -> Option<String> {
    Some(format!("{:032x}", u128::from_le_bytes(generate(&SystemRandom::new()).ok()?.expose())))
}
