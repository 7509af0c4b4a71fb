use serde_json::json;

use super::{PROJECT_FILE, USER_FILE, listed, refusal, run, saved};
use crate::support::Home;

#[tokio::test]
async fn import_takes_each_tool_s_file_into_our_shape() {
    let home = Home::new();
    home.write("pi.json", r#"[{"name": "pi", "url": "localhost:1", "enabled": false, "scope": "global"}]"#);
    home.write(
        "code.json",
        r#"{"servers": {"code": {"type": "stdio", "command": "x", "odd": "${env:PATH}"},}} // mine"#,
    );
    home.write("aql/mcpaql.config.json", r#"{"servers": [{"name": "aql", "adapter": "./gh", "trust": "admin"}]}"#);
    home.write("aql/gh/dist/server.js", "");
    home.write("settings.json", r#"{"editor.tabSize": 2, "mcp": {"servers": {"set": {"command": "x"}}}}"#);
    for file in ["pi.json", "code.json", "aql/mcpaql.config.json", "settings.json"] {
        run(&home, &format!("import {file}")).await.ok();
    }
    let servers = saved(&home, USER_FILE);
    assert_eq!(servers["pi"], json!({"url": "localhost:1"}));
    assert_eq!(servers["code"], json!({"type": "stdio", "command": "x", "odd": "${env:PATH}"}));
    assert_eq!((&servers["aql"]["endpointMode"], &servers["aql"]["trust"]), (&json!("multi"), &json!("admin")));
    assert_eq!(listed(&home).await, ["global pi on", "global code on", "global aql on", "global set on"]);
}

#[tokio::test]
async fn import_skips_what_is_bad_or_would_overwrite_and_says_so() {
    let home = Home::new();
    run(&home, "add same localhost:1").await.ok();
    run(&home, "add mine localhost:2").await.ok();
    let at = |port| json!({"url": format!("localhost:{port}")});
    home.write("in.json", json!({"mcpServers": {"same": at(1), "mine": at(3), "new": at(4), "bad": {}}}).to_string());
    let ran = run(&home, "import in.json").await;
    let results: Vec<_> = ran.out.lines().skip(1).map(|line| line.split_whitespace().nth(1).unwrap()).collect();
    assert_eq!((ran.code, results), (Some(1), vec!["unchanged", "skipped", "added", "skipped"]));
    assert_eq!(saved(&home, USER_FILE), json!({"same": at(1), "mine": at(2), "new": at(4)}));
    run(&home, "import in.json --force").await;
    assert_eq!(saved(&home, USER_FILE)["mine"], at(3));
    assert!(refusal(&home, "import absent.json").await.contains("no such file"));
}

#[tokio::test]
async fn an_export_imports_elsewhere_with_its_variables_unfilled() {
    let (home, other) = (Home::new(), Home::new());
    run(&home, "add a localhost:1 X-Path=${PATH}").await.ok();
    run(&home, "add b --project --lazy -- run").await.ok();
    run(&home, "export out.json").await.ok();
    assert!(refusal(&home, "export out.json").await.contains("already exists"));
    other.write("in.json", home.read("out.json"));
    run(&other, "import in.json").await.ok();
    let a = json!({"url": "localhost:1", "headers": {"X-Path": "${PATH}"}});
    assert_eq!(saved(&other, USER_FILE), json!({"a": a, "b": {"command": "run", "args": [], "lazy": true}}));
}

#[tokio::test]
async fn an_entry_s_comments_move_with_it_unless_they_hold_a_secret() {
    let home = Home::new();
    let entry = |comment| {
        format!(
            "{{\n  // {comment}\n  \"url\": \"localhost:1\", \"headers\": {{\n\"Authorization\": \"Bearer ${{T}}\"}}\n}}"
        )
    };
    let (plain, secret) = (entry("staging"), entry(r#""X-Key": "hunter2","#));
    home.write(USER_FILE, format!(r#"{{"mcpServers": {{"a": {plain}, "b": {secret}}}}}"#));
    run(&home, "move a --project").await.ok();
    run(&home, "move b --project").await.ok();
    let project = home.read(PROJECT_FILE);
    assert!(project.contains(&plain) && !project.contains("hunter2"), "{project}");
    assert_eq!(listed(&home).await, ["project a on", "project b on"]);
}

#[tokio::test]
async fn move_keeps_unknown_keys_and_what_paths_mean_and_overwrites_nothing() {
    let home = Home::new();
    home.write(
        PROJECT_FILE,
        r#"{"mcpServers": {"a": {"command": "x", "cwd": "sub", "odd": 1}, "b": {"command": "x"}}}"#,
    );
    home.write("sub/marker", "");
    run(&home, "approve").await.ok();
    run(&home, "add b localhost:1").await.ok();
    run(&home, "move a --global").await.ok();
    assert!(refusal(&home, "move b --global").await.contains("already exists"));
    assert_eq!(listed(&home).await, ["global b shadowed", "global a on", "project b on"]);
    let moved = &saved(&home, USER_FILE)["a"];
    assert!(moved["odd"] == 1 && std::path::Path::new(moved["cwd"].as_str().unwrap()).is_absolute(), "{moved}");
}
