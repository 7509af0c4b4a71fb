//! One server in a host's file.

use serde_json::{Value, json};

use super::Host;

/// The npm package that this program stands in for.
pub const ORIGINAL_PACKAGE: &str = "@mind-elixir/mcp";
const PROGRAM: &str = env!("CARGO_PKG_NAME");
const SHELL_FLAGS: &[&str] = &["-c", "-lc", "-ic", "/c", "-command"];

/// All of its keys, known or not. Someone else's entry need not even be an object.
#[derive(Clone, PartialEq)]
pub struct Entry(pub(super) Value);

/// What an entry starts, with the arguments that reach it.
pub enum Runs {
    Us(Vec<String>),
    Original(Vec<String>),
    Other,
}

impl Entry {
    /// Zed has also written an entry as `"command": {"path": ..., "args": ..., "env": ...}`.
    pub(super) fn read(mut entry: Value) -> Self {
        if let Some(keys) = entry.as_object_mut()
            && let Some(Value::Object(nested)) = keys.get("command").cloned()
        {
            let given = nested.into_iter().filter(|(_, value)| !value.is_null());
            keys.extend(given.map(|(key, value)| (if key == "path" { "command".to_owned() } else { key }, value)));
        }
        Self(entry)
    }

    /// An entry for `host`, which keeps what else `base` says, such as the tools that the user has allowed.
    pub fn new(host: &Host, base: Option<&Self>, command: &str, args: &[String], env: &[(&str, String)]) -> Self {
        let mut keys = base.and_then(|base| base.0.as_object()).cloned().unwrap_or_default();
        keys.extend(host.typed.then(|| ("type".to_owned(), json!("stdio"))));
        keys.extend([("command".to_owned(), json!(command)), ("args".to_owned(), json!(args))]);
        if !env.is_empty() {
            let mut all = keys.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
            all.extend(env.iter().map(|(name, value)| ((*name).to_owned(), json!(value))));
            keys.insert("env".to_owned(), all.into());
        }
        Self(keys.into())
    }

    pub fn command(&self) -> &str {
        self.0["command"].as_str().unwrap_or_default().trim()
    }

    /// A variable that the entry sets.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.0["env"][name].as_str()
    }

    pub fn is_switched_off(&self) -> bool {
        self.0["disabled"] == true || self.0["enabled"] == false
    }

    pub fn runs(&self) -> Runs {
        let text = |arg: &Value| arg.as_str().map_or_else(|| arg.to_string(), |arg| arg.trim().to_owned());
        let args: Vec<_> = self.0["args"].as_array().into_iter().flatten().map(text).collect();
        let file = self.command().rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
        let is_this_file = std::env::current_exe().is_ok_and(|binary| binary.as_os_str() == self.command());
        if file.split('.').next() == Some(PROGRAM) || is_this_file {
            return Runs::Us(args);
        }
        // Some hosts take a whole command line as the command, and a shell takes one as its last argument.
        let split = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let args = match args.as_slice() {
            [.., flag, line] if SHELL_FLAGS.contains(&flag.to_lowercase().as_str()) => split(line),
            _ => args,
        };
        let words: Vec<_> = split(self.command()).into_iter().skip(1).chain(args).collect();
        let after = |package| {
            let start = words.iter().position(|word| names_package(word, package))? + 1;
            // As in `npx --package PACKAGE mcp`.
            let rest = words.iter().skip(start).skip_while(|word| ["--", "mcp", PROGRAM].contains(&word.as_str()));
            Some(rest.cloned().collect())
        };
        after(ORIGINAL_PACKAGE).map(Runs::Original).or_else(|| after(PROGRAM).map(Runs::Us)).unwrap_or(Runs::Other)
    }
}

/// Whether `word` is the npm package, at any version, or a file of it.
fn names_package(word: &str, package: &str) -> bool {
    let version = word.trim_start_matches("--package=").strip_prefix(package);
    version.is_some_and(|version| version.is_empty() || version.starts_with('@'))
        || word.replace('\\', "/").contains(&format!("node_modules/{package}/"))
}
