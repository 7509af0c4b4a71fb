use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::document::Document;
use super::*;
use crate::settings::variables::Variables;
use crate::settings::{Given, OPTIONS, Role, TransportChoice};

fn document(text: &str) -> Document {
    Document::parse(Path::new("f.json"), text.to_owned()).unwrap()
}

fn entries(text: impl ToString) -> Result<Vec<Entry>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, text.to_string())?;
    Ok(ServerFile::open(file.path(), Scope::File)?.entries)
}

fn resolve(entry: &Entry) -> Result<Server> {
    entry.resolve(&Variables { workspace: Some("/project".into()) }, &Given::default())
}

fn typed(keys: Value) -> Entry {
    Entry::typed("s", keys, Path::new("/folder"))
}

fn server(keys: Value) -> Server {
    resolve(&typed(keys)).unwrap()
}

fn cause(keys: Value) -> String {
    format!("{:#}", resolve(&typed(keys)).err().unwrap())
}

fn command_line(keys: Value) -> String {
    let program = server(keys).settings.program.unwrap();
    format!("{} {}", program.command, program.args.join(" "))
}

#[test]
fn an_edit_keeps_the_bom_the_line_ends_and_every_comment() {
    let file = document("\u{feff}// top\r\n{\r\n\t\"a\": {\r\n\t\t// why\r\n\t\t\"x\": 1.50, // side\r\n\t},\r\n}\r\n");
    file.set(&["a", "y"], &json!("é\"\n")).unwrap();
    let expected = "\u{feff}// top\r\n{\r\n\t\"a\": {\r\n\t\t// why\r\n\t\t\"x\": 1.50, // side\r\n\t\t\"y\": \"é\\\"\\n\",\r\n\t},\r\n}\r\n";
    assert_eq!(file.text(), expected);
    file.set(&["a"], &json!({"x": 1.5})).unwrap();
    assert_eq!(file.text(), file.original());
}

#[test]
fn removing_a_member_keeps_the_comments_of_its_neighbours() {
    let file = document("{\n  \"a\": 1, // of a\n  // above b\n  \"b\": 2,\n  // above c\n  \"c\": 3 /* of c */\n}");
    file.remove(&["b"]);
    assert_eq!(document(&file.text()).get(&[]), Some(json!({"a": 1, "c": 3})));
    assert!(["of a", "above c", "of c"].iter().all(|comment| file.text().contains(comment)), "{}", file.text());
}

#[test]
fn a_file_with_no_value_gets_one_and_keeps_its_comment() {
    for text in ["", " \n", "// mine", "\u{feff}"] {
        let file = document(text);
        file.set(&["a", "b"], &json!([1])).unwrap();
        assert_eq!(document(&file.text()).get(&[]), Some(json!({"a": {"b": [1]}})), "{text:?}");
        assert!(file.text().starts_with(text.trim()));
    }
}

#[test]
fn the_last_of_a_repeated_key_counts_and_removal_takes_all() {
    let file = document(r#"{"a": 1, "a": 2}"#);
    file.set(&["a"], &json!(3)).unwrap();
    assert_eq!(file.text(), r#"{"a": 1, "a": 3}"#);
    file.remove(&["a"]);
    assert_eq!(file.get(&[]), Some(json!({})));
}

#[test]
fn a_value_of_another_type_is_not_overwritten_on_the_way() {
    let error = document(r#"{"a": [1]}"#).set(&["a", "b"], &json!(1)).unwrap_err();
    assert_eq!(error.to_string(), "f.json: \"a\" is not an object");
}

#[test]
fn a_broken_file_is_refused_with_its_cause() {
    let cause = |text: &str| format!("{:#}", entries(text).err().unwrap());
    assert!(cause("\u{feff}{\r\n  \"a\": 1\r\n  \"b\" }").contains("line 2 column 9"));
    assert!(cause(&"[".repeat(100_000)).contains("depth"));
    assert!(cause(r#"{"mcpServers": "x"}"#).contains("\"mcpServers\" must be an object"));
    assert!(cause(r#"[{"name": "a"}, {"name": "a "}]"#).contains("two servers are named 'a'"));
}

#[test]
fn every_option_about_a_server_has_a_key_that_takes_effect() {
    let plain = server(json!({"url": "http://localhost:1"}));
    for spec in OPTIONS.iter().filter(|spec| spec.role != Role::Process && spec.flag != "name") {
        let value = match spec.value {
            None => json!(true),
            Some("URL") => json!("https://example.test/x"),
            _ if spec.flag == "header" => json!({"A": "b"}),
            Some(choices) if choices.contains('|') => json!(choices.split('|').nth(1)),
            _ => json!(7),
        };
        let mut keys = json!({"url": "http://localhost:1"});
        keys[spec.key().unwrap()] = value;
        assert!(server(keys) != plain, "{}", spec.flag);
    }
}

#[test]
fn an_entry_as_people_type_it_means_the_same_as_a_clean_one() {
    let clean = json!({"url": "http://localhost:1/é", "type": "http", "timeout": 500, "lazy": true, "trust": "admin",
        "headers": {"X-N": "7"}, "excludeTools": ["a*"], "clientId": "c", "retries": 2});
    let typed = json!({"URL ": " localhost:1/é ", "transport": "Streamable-HTTP", "timeout": " 500", "lazy": "True",
        "trust": "Admin ", "headers": {" X-N": 7}, "exclude_tools": "a*", "oauth": {"clientId": "c"}, "command": "",
        "args": null, "retries": 2.0, "note": [{}]});
    assert!(server(clean) == server(typed));
}

#[test]
fn a_command_wins_over_a_url_and_gets_its_variables() {
    let keys = json!({"command": "run", "args": ["${workspaceFolder}/a", 8], "cwd": "sub", "url": "${NOT_SET_ANYWHERE}",
        "env": {"A": "${NOT_SET_ANYWHERE:-b}"}, "type": "stdio"});
    assert_eq!(command_line(keys.clone()), "run /project/a 8");
    let program = server(keys).settings.program.unwrap();
    assert_eq!((program.env, program.cwd), (vec![("A".into(), "b".into())], Some("/folder/sub".into())));
}

#[test]
fn a_bad_entry_names_the_key_and_the_cause() {
    for (keys, expected) in [
        (json!({"port": 1}), "neither a command nor a url"),
        (json!("http://localhost"), "must be an object"),
        (json!({"url": "localhost", "retryDelay": "soon"}), "retryDelay: 'soon' is not a whole number"),
        (json!({"url": "localhost", "trust": "root"}), "trust: 'root' is not one of untrusted, user"),
        (json!({"url": "localhost", "disabled": "maybe"}), "disabled: 'maybe'"),
        (json!({"url": "localhost", "operations": {"t": "drop"}}), "operations: t: 'drop' is not one of create"),
        (json!({"url": "localhost", "headers": {"A": "${input:key}"}}), "headers: ${input:key} is not supported"),
        (json!({"command": "x", "envFile": ".env"}), "envFile is not supported"),
        (json!({"command": "x", "args": "-y pkg"}), "args: it must be a list"),
        (json!({"command": "x", "env": {"A": "${NOT_SET_ANYWHERE}"}}), "env: A: the variable NOT_SET_ANYWHERE"),
    ] {
        assert!(cause(keys.clone()).contains(expected), "{}", cause(keys));
    }
}

#[test]
fn exclusion_wins_over_inclusion() {
    let tools = server(json!({"command": "x", "includeTools": ["get_*", "a?"], "excludeTools": ["*_key"]})).tools;
    assert_eq!(["get_a", "ab", "get_key", "abc"].map(|tool| tools.allows(tool)), [true, true, false, false]);
    assert!(!server(json!({"command": "x", "includeTools": []})).tools.allows("a"));
}

#[test]
fn pi_mcp_s_enabled_and_scope_mean_nothing_here() {
    let saved = json!([{"name": "u", "url": "http://localhost:1", "transport": "streamable", "enabled": false,
        "scope": "project", "timeout": 9000, "insecure": true}]);
    for file in [json!({"version": "1.0.0", "exportedAt": "2026-01-01T00:00:00Z", "servers": saved}), saved] {
        let entry = &entries(file).unwrap()[0];
        let Server { name, settings, endpoint_mode, .. } = resolve(entry).unwrap();
        assert_eq!((&*name, entry.is_disabled().unwrap(), endpoint_mode), ("u", false, None));
        assert_eq!((settings.oauth.scope, settings.transport), (None, TransportChoice::Http));
        assert_eq!((settings.timeout, settings.insecure), (Some(Duration::from_secs(9)), true));
    }
}

#[test]
fn only_the_mcpaql_file_folds_by_default() {
    let mode = |file| resolve(&entries(file).unwrap()[0]).unwrap().endpoint_mode;
    assert_eq!(mode(json!({"servers": [{"name": "a", "command": "x"}]})), Some(EndpointMode::Multi));
    assert_eq!(mode(json!({"servers": [{"name": "a", "command": "x", "endpointMode": "off"}]})), None);
    assert_eq!(mode(json!({"servers": {"a": {"command": "x"}}})), None);
}

#[test]
fn packages_and_repositories_run_through_npx() {
    for (adapter, package) in [
        ("pkg", "pkg"),
        ("@mcpaql/gh@1.2.3", "@mcpaql/gh@1.2.3"),
        ("git:github.com/user/repo@v1", "git+https://github.com/user/repo#v1"),
        ("git+https://example.test/repo.git#main", "git+https://example.test/repo.git#main"),
        ("git+ssh://git@example.test/a/b.git", "git+ssh://git@example.test/a/b.git"),
        ("git:git@example.test:a/b@v2", "git+ssh://git@example.test:a/b#v2"),
        ("git://example.test/a/b", "git://example.test/a/b"),
        ("https://github.com/user/repo", "git+https://github.com/user/repo"),
        ("github:user/repo", "github:user/repo"),
    ] {
        assert_eq!(command_line(json!({"adapter": adapter})), format!("npx --yes {package}"));
    }
    let ambiguous = cause(json!({"adapter": "adapters/x"}));
    assert!(ambiguous.contains("'./adapters/x'") && ambiguous.contains("'@adapters/x'"), "{ambiguous}");
}

#[test]
fn a_local_adapter_is_checked_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let (keys, script) = (json!({"adapter": folder.path()}), folder.path().join("dist").join("server.js"));
    assert!(cause(keys.clone()).contains("server.js is missing"));
    fs::create_dir_all(&script).unwrap();
    assert!(cause(keys.clone()).contains("server.js is unreadable"));
    fs::remove_dir(&script).and_then(|()| fs::write(&script, "")).unwrap();
    assert_eq!(command_line(keys), format!("node {}", script.display()));
    for local in [".", "..", "./a", "../a", "~", "~/a", "C:\\a"] {
        assert!(adapter::is_local(local), "{local}");
    }
}

#[test]
fn secrets_are_found_wherever_they_are_written() {
    for keys in [
        json!({"headers": {"Authorization": "Bearer hunter2"}}),
        json!({"headers": {"X-Other": "Bearer hunter2"}}),
        json!({"headers": {"X-API-Key": "${KEY:-hunter2}"}}),
        json!({"headers": {"Cookie": "a=${A}; b=hunter2"}}),
        json!({"env": {"GITHUB_PERSONAL_ACCESS_TOKEN": "hunter2=="}}),
        json!({"env": {"PGPASSWORD": "hunter2"}}),
        json!({"env": {"DATABASE_URL": "postgres://me:hunter2@db/x"}}),
        json!({"env": {"GH": "ghp_hunter2hunter2hunter2"}}),
        json!({"env": {"OPENAPI_MCP_HEADERS": "{\"X-Api-Key\": \"hunter2\"}"}}),
        json!({"url": "me:hunter2@example.test"}),
        json!({"url": "https://hunter2@example.test"}),
        json!({"url": "https://example.test/?a=b&api_key=hunter2"}),
        json!({"url": "https://example.test/s/hunter2Aa0123456789Bb0123456789/mcp"}),
        json!({"clientSecret": "hunter2"}),
        json!({"command": "x", "args": ["--api-key", "hunter2"]}),
        json!({"command": "x", "args": ["--password=hunter2"]}),
        json!({"command": "x", "args": ["--password=my hunter2"]}),
        json!({"command": "x", "args": ["-e", "API_TOKEN=hunter2"]}),
        json!({"command": "x", "args": ["--header", "Authorization:Basic hunter2"]}),
        json!({"command": "sh", "args": ["-c", "run --token hunter2 --fast"]}),
    ] {
        let entry = typed(keys);
        let better: Vec<_> = entry.literal_secrets().into_iter().map(|literal| literal.better).collect();
        assert!(
            matches!(&better[..], [one] if one.contains("${S_TOKEN}") && !one.contains("hunter2")),
            "{}",
            entry.keys
        );
        assert!(!entry.masked().keys.to_string().contains("hunter2"), "{}", entry.keys);
    }
}

#[test]
fn variables_and_plain_settings_are_no_secrets() {
    for keys in [
        json!({"headers": {"Authorization": "Bearer ${TOKEN}", "X-Key": "${env:KEY}", "X-Team": "blue"}}),
        json!({"url": "https://${env:USER}:${env:PASSWORD}@example.test/?token=${TOKEN}&page=2"}),
        json!({"env": {"MAX_TOKENS": 100, "TOKEN_FILE": "t", "USE_AUTH": "true", "GOOGLE_CREDENTIALS": "a.json"}}),
        json!({"command": "npx", "args": ["-y", "@scope/secret-server@1.2.3", "--no-auth", "--port", "80"]}),
        json!({"command": "docker", "args": ["run", "-e", "API_TOKEN", "-e", "KEY=${KEY}", "mcp/secrets:1"]}),
        json!({"adapter": "git+ssh://git@example.test/a", "operations": {"get_token": "read"}, "clientKey": "k"}),
        json!({"url": "localhost", "clientCredentials": true, "headers": {"Cookie": "id=${ID}"}}),
    ] {
        let found: Vec<_> = typed(keys).literal_secrets().into_iter().map(|literal| literal.better).collect();
        assert_eq!(found, [""; 0]);
    }
}
