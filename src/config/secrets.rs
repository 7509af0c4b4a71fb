//! Finding the tokens and passwords that are written out in an entry, to hide them or to keep them out of a project.

use heck::{ToShoutySnakeCase, ToSnakeCase};
use serde_json::Value;

use super::Entry;
use crate::settings::variables::references;

pub const MASK: &str = "***";

/// A name that ends in one of these words holds a secret.
const LAST_WORDS: &[&str] =
    &["auth", "bearer", "dsn", "jwt", "key", "keys", "pass", "pat", "pw", "pwd", "session", "sig", "signature"];
/// So does a name with one of these in it, unless its last word says that it is about the secret.
const PARTS: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "accesskey",
    "authorization",
    "cookie",
    "credential",
];
const ABOUT: &[&str] = &["dir", "endpoint", "file", "limit", "path", "tokens", "type", "uri", "url"];
/// How the tokens of some well-known services start.
const PREFIXES: &[&str] =
    &["ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "sk-", "sk_", "xoxb-", "xoxp-", "AKIA", "AIza", "eyJ"];
/// Words that come before the credentials in a header.
pub const SCHEMES: &[&str] = &["bearer", "basic", "token"];

/// A secret that is written out.
pub struct Literal {
    /// The key that holds it.
    pub place: String,
    /// The value with a variable in the secret's place.
    pub better: String,
}

impl Entry {
    pub fn literal_secrets(&self) -> Vec<Literal> {
        let variable = format!("${{{}}}", format!("{}_TOKEN", self.name).to_shouty_snake_case());
        let mut found = Vec::new();
        each_text(&mut self.keys.clone(), &mut Vec::new(), &mut |place, name, text| {
            let better = replace(name, text, &variable);
            if better != *text {
                found.push(Literal { place: place.join("."), better });
            }
        });
        found
    }

    /// The entry as it may be shown. Headers and variables are hidden whatever their names, and so is a URL's query.
    pub fn masked(&self) -> Self {
        let mut entry = self.clone();
        each_text(&mut entry.keys, &mut Vec::new(), &mut |place, name, text| {
            let is_private = |key: &String| matches!(key.trim().to_lowercase().as_str(), "env" | "headers");
            *text = match text.split_once('?') {
                _ if place.iter().any(is_private) => whole(text, MASK),
                Some((address, query)) if address.contains(['/', ':']) => {
                    let hide = |pair: &str| match pair.split_once('=') {
                        Some((name, value)) => format!("{name}={}", whole(value, MASK)),
                        None => whole(pair, MASK),
                    };
                    let query: Vec<_> = query.split('&').map(hide).collect();
                    format!("{}?{}", replace(name, address, MASK), query.join("&"))
                }
                _ => replace(name, text, MASK),
            };
        });
        entry
    }
}

/// Visits each text and number with the keys that lead to it, and its name: its key, or the flag before it.
fn each_text(value: &mut Value, place: &mut Vec<String>, visit: &mut impl FnMut(&[String], &str, &mut String)) {
    let mut leaf = |place: &[String], name: &str, value: &mut Value| {
        let old = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut text = old.clone();
        visit(place, name, &mut text);
        if text != old {
            *value = text.into();
        }
        old
    };
    match value {
        Value::Object(members) => {
            let holds_names = |key: &str| matches!(key, "operations" | "includeTools" | "excludeTools" | "clientKey");
            for (key, member) in members.iter_mut().filter(|(key, _)| !holds_names(key)) {
                place.push(key.clone());
                each_text(member, place, visit);
                place.pop();
            }
        }
        Value::Array(items) => {
            let mut before = String::new();
            for item in items {
                let is_flag = |word: &str| word.starts_with('-') && !word.contains('=');
                let has_name = is_flag(&before) && !item.as_str().is_some_and(is_flag);
                before = leaf(place, if has_name { &before } else { "" }, item);
            }
        }
        Value::String(_) | Value::Number(_) => drop(leaf(place, place.last().map_or("", String::as_str), value)),
        Value::Null | Value::Bool(_) => {}
    }
}

/// `text`, the value of the key or flag `name`, with `mask` for each secret that is written out in it.
pub fn replace(name: &str, text: &str, mask: &str) -> String {
    let label = text
        .split_once(if text.starts_with('-') { '=' } else { ':' })
        .filter(|(label, _)| !label.contains([' ', '/', '$', '=']));
    let (name, rest) = match label {
        Some((label, value)) if !is_secret_name(name) && is_secret_name(label) => (label, value.trim_start()),
        _ => (name, text),
    };
    let shown = &text[..text.len() - rest.len()];
    let has_scheme = rest.to_lowercase().starts_with("bearer ");
    if has_scheme || (is_secret_name(name) && !is_harmless(rest)) {
        return format!("{shown}{}", whole(rest, mask));
    }
    let mut before = "";
    let parts = text.split_inclusive([' ', '?', '&', ';', '"', '\'']).map(|part| {
        let word = part.trim_end_matches([' ', '?', '&', ';', '"', '\'']);
        let is_named = (before.starts_with('-') && !before.contains('=') && is_secret_name(before))
            || before.to_lowercase().ends_with("bearer");
        before = word;
        let replaced = if is_named && !word.starts_with('-') { whole(word, mask) } else { replace_in_word(word, mask) };
        replaced + &part[word.len()..]
    });
    parts.collect()
}

fn replace_in_word(word: &str, mask: &str) -> String {
    // A URL with `user:password@`, or with a token for the user.
    let (scheme, address) = word.split_at(word.find("://").map_or(0, |at| at + 3));
    if let Some((user, _)) = address.split('/').next().and_then(|host| host.rsplit_once('@')) {
        let rest = without_tokens(&address[user.len()..], mask);
        match user.split_once(':') {
            Some((user, password)) if !user.ends_with("${env") => {
                return format!("{scheme}{user}:{}{rest}", whole(password, mask));
            }
            _ if scheme.ends_with("https://") || scheme.ends_with("http://") => {
                return format!("{scheme}{}{rest}", whole(user, mask));
            }
            _ => {}
        }
    }
    match word.split_once(['=', ':']) {
        Some((name, value)) if is_secret_name(name) && !name.contains(['/', '$']) && !is_harmless(value) => {
            format!("{}{}", &word[..=name.len()], whole(value, mask))
        }
        _ => without_tokens(word, mask),
    }
}

/// `mask` in place of a secret value, unless it is only made of variables. A scheme such as `Bearer` stays.
fn whole(value: &str, mask: &str) -> String {
    let is_scheme = |word: &str| SCHEMES.contains(&word.to_lowercase().as_str());
    let (scheme, secret) = match value.trim().split_once(' ') {
        Some((scheme, secret)) if is_scheme(scheme.trim_start_matches('"')) => (format!("{scheme} "), secret),
        _ => (String::new(), value),
    };
    let mut outside = secret
        .split("${")
        .enumerate()
        .map(|(at, part)| part.split_once('}').filter(|_| at > 0).map_or(part, |(_, after)| after));
    let is_written = outside
        .any(|part| !part.trim_matches([' ', ':', '"', '}', '\r']).is_empty() && !part.ends_with('='))
        || references(secret).any(|reference| reference.default.is_some_and(|default| !default.is_empty()))
        || (!secret.contains("${") && !secret.trim().is_empty());
    if is_written && !value.eq_ignore_ascii_case("bearer") { scheme + mask } else { value.to_owned() }
}

/// Replaces what looks like a token whatever it is called, such as a key in a URL's path.
fn without_tokens(text: &str, mask: &str) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-');
    let is_random = |run: &str| {
        let classes = [char::is_ascii_digit, char::is_ascii_uppercase, char::is_ascii_lowercase];
        run.len() >= 24 && classes.iter().all(|class| run.chars().any(|c| class(&c)))
    };
    let parts = text.split_inclusive(is_separator).map(|part| {
        let word = part.trim_end_matches(is_separator);
        let is_known = word.len() >= 16 && PREFIXES.iter().any(|prefix| word.starts_with(prefix));
        if is_known || word.split(['_', '-']).any(is_random) {
            [mask, &part[word.len()..]].concat()
        } else {
            part.to_owned()
        }
    });
    parts.collect()
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_snake_case();
    let last = name.rsplit('_').next().unwrap_or_default();
    let letters = name.replace('_', "");
    !ABOUT.contains(&last) && (LAST_WORDS.contains(&last) || PARTS.iter().any(|part| letters.contains(part)))
}

/// A switch, or the path of a file that holds the secret.
fn is_harmless(value: &str) -> bool {
    let is_path = ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || [".pem", ".json", ".key"].iter().any(|end| value.ends_with(end));
    is_path || matches!(value, "true" | "false")
}
