use serde_json::json;

use super::{USER_FILE, listed, refusal, run, saved};
use crate::support::Home;

#[tokio::test]
async fn add_writes_a_url_with_unquoted_headers_and_options() {
    let home = Home::new();
    let headers = "Authorization=Basic dTpw== X-Plan=basic X-Note=two words -H X-Key:${KEY}";
    let ran =
        run(&home, &format!("add gh localhost:1/mcp {headers} --timeout 500 --insecure --exclude-tools a*,b")).await;
    assert!(ran.err.contains("needs KEY"), "{ran:?}");
    let headers = json!({"Authorization": "Basic dTpw==", "X-Plan": "basic", "X-Note": "two words", "X-Key": "${KEY}"});
    let entry = json!({"url": "localhost:1/mcp", "timeout": 500, "insecure": true, "headers": headers, "excludeTools": ["a*", "b"]});
    assert_eq!(saved(&home, USER_FILE), json!({"gh": entry}));
}

#[tokio::test]
async fn add_writes_a_command_with_its_flags_and_the_folder_that_it_needs() {
    let home = Home::new();
    home.write("server.js", "");
    run(&home, "add a A=basic D=4 --env B=2 --env C= -- npx -y pkg --help --project").await.ok();
    run(&home, "add b -- node server.js").await.ok();
    let servers = saved(&home, USER_FILE);
    let env = json!({"A": "basic", "D": "4", "B": "2", "C": ""});
    assert_eq!(servers["a"], json!({"command": "npx", "args": ["-y", "pkg", "--help", "--project"], "env": env}));
    assert!(std::path::Path::new(servers["b"]["cwd"].as_str().unwrap()).join("server.js").exists());
}

#[tokio::test]
async fn add_refuses_a_mistake_and_writes_nothing() {
    let home = Home::new();
    for (line, expected) in [
        ("add a", "a URL or `-- COMMAND` is missing"),
        ("add a npx pkg", "a command goes after `--`"),
        ("add http://localhost:1", "the name comes first"),
        ("add a ftp://host", "not an http or https URL"),
        ("add a localhost:1 stray", "NAME=VALUE"),
        ("add a --env A=1 --env B -- run", "VAR=VALUE"),
        ("add a localhost:1 -- run", "not both"),
        ("add a localhost:1 --timeout soon", "timeout: 'soon'"),
        ("add a localhost:1 --global --project", "exclude each other"),
    ] {
        assert!(refusal(&home, line).await.contains(expected), "{line}");
    }
    assert_eq!(home.read(USER_FILE), "");
}

#[tokio::test]
async fn a_name_is_replaced_only_by_force() {
    let home = Home::new();
    run(&home, "add a localhost:1 --wait").await.ok();
    assert!(refusal(&home, "add a localhost:2").await.contains("already exists"));
    run(&home, "add a localhost:3 --force").await.ok();
    assert_eq!(saved(&home, USER_FILE), json!({"a": {"url": "localhost:3"}}));
}

#[tokio::test]
async fn edits_that_undo_each_other_leave_every_byte() {
    let home = Home::new();
    let original = "\u{feff}{\r\n  // mine\r\n  \"theme\": 1.0,\r\n  \"servers\": {\r\n    \"café\": {\r\n      \"url\": \"${env:PATH}\", // why\r\n      \"odd\": [],\r\n      \"disabled\": false, // for now\r\n    },\r\n  },\r\n}";
    home.write(USER_FILE, original);
    run(&home, "add b localhost:1").await.ok();
    run(&home, "disconnect").await.ok();
    assert_eq!(listed(&home).await, ["global café off", "global b off"]);
    run(&home, "connect café").await.ok();
    run(&home, "remove b").await.ok();
    assert_eq!(home.read(USER_FILE), original);
}

#[tokio::test]
async fn a_file_of_another_tool_is_edited_in_its_own_shape() {
    let home = Home::new();
    home.write("pi.json", r#"[{"name": "a", "url": "localhost:1"}, {"name": "b", "url": "localhost:2"}]"#);
    for line in ["add c localhost:3", "remove a", "disconnect b", "add c localhost:4 --force"] {
        run(&home, &format!("{line} --config pi.json")).await.ok();
    }
    let expected = json!([{"name": "b", "url": "localhost:2", "disabled": true}, {"name": "c", "url": "localhost:4"}]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&home.read("pi.json")).unwrap(), expected);
}

#[tokio::test]
async fn edits_at_the_same_time_lose_nothing() {
    let home = Home::new();
    let lines: Vec<_> = (0..12).map(|n| format!("add s{n} localhost:1")).collect();
    futures_util::future::join_all(lines.iter().map(|line| run(&home, line))).await;
    assert_eq!(listed(&home).await.len(), 12);
}

#[tokio::test]
async fn a_broken_or_newer_file_is_reported_and_left_alone() {
    let home = Home::new();
    for (content, expected) in [("{\n  \"mcpServers\": {]", "line 2 column 18"), ("{\"version\": 2}", "needs a newer")]
    {
        home.write(USER_FILE, content);
        for line in ["list", "add a localhost:1", "remove a", "disconnect", "export"] {
            let error = refusal(&home, line).await;
            assert!(error.contains("servers.json") && error.contains(expected), "{line}: {error}");
        }
        assert_eq!(home.read(USER_FILE), content);
    }
}

#[tokio::test]
async fn list_hides_secrets_and_reports_a_bad_entry_beside_the_others() {
    let home = Home::new();
    let servers = json!({
        "web": {"url": "https://me:hunter2@example.test/mcp?k=hunter2", "headers": {"X-A": "hunter2"}},
        "local": {"command": "run", "args": ["--token", "hunter2", "a b"], "env": {"A": "hunter2"}},
        "bad": {"args": []},
    });
    home.write(USER_FILE, json!({"version": 1, "mcpServers": servers}).to_string());
    let ran = run(&home, "list").await;
    assert!(ran.err.contains("servers.json: server 'bad': it has neither"), "{ran:?}");
    let table = "\
SCOPE   NAME   STATE    SERVER
global  web    on       https://me:***@example.test/mcp?k=***
global  local  on       run --token *** \"a b\"
global  bad    invalid
";
    assert_eq!(ran.ok(), table);
    assert!(!run(&home, "list --json").await.ok().contains("hunter2"));
    assert!(refusal(&home, "remove Locale").await.contains("did you mean 'local'?"));
}

#[cfg(unix)]
#[tokio::test]
async fn files_that_we_create_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::new();
    for line in ["add a localhost:1", "add b localhost:1 --project", "export out.json", "refresh"] {
        run(&home, line).await.ok();
    }
    let ours = std::fs::read_dir(home.path("state")).unwrap().map(|file| file.unwrap().path());
    for path in ours.chain(["state", "out.json", super::PROJECT_FILE].map(|name| home.path(name))) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o77, 0, "{path:?}");
    }
}

#[tokio::test]
async fn add_takes_its_name_and_url_as_flags_too() {
    let home = Home::new();
    run(&home, "add --name s --url localhost:1").await.ok();
    assert_eq!(saved(&home, USER_FILE), json!({"s": {"url": "localhost:1"}}));
    assert!(!refusal(&home, "remove x").await.contains("did you mean"));
}
