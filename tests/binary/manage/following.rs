//! Commands reach a running `serve` through its files.

use serde_json::json;

use super::{PROJECT_FILE, run};
use crate::support::{Home, Host, PATIENCE, Server, until};

async fn until_listed(host: &Host, expected: &[&str]) {
    let listed = async {
        loop {
            let changes = host.seen("notifications/tools/list_changed").len();
            if host.tool_names().await == expected {
                return;
            }
            until("list_changed", || (host.seen("notifications/tools/list_changed").len() > changes).then_some(()))
                .await;
        }
    };
    tokio::time::timeout(PATIENCE, listed).await.unwrap();
}

#[tokio::test]
async fn a_project_s_server_runs_from_its_approval_until_a_change_that_is_not_ours() {
    let (server, home) = (Server::plain().await, Home::new());
    let host = home.host(&["serve"]);
    host.handshake(json!({})).await;
    let file = |name: &str| json!({"mcpServers": {name: {"url": server.url()}}}).to_string();
    home.write(PROJECT_FILE, file("a"));
    until("the warning", || host.stderr().contains("not approved").then_some(())).await;
    assert!(server.log().is_empty());
    run(&home, "approve").await.ok();
    until_listed(&host, &["a_echo"]).await;
    home.write(PROJECT_FILE, "{\"mcpServers\": {");
    until("the warning", || host.stderr().contains("line 1 column").then_some(())).await;
    assert_eq!(host.tool_names().await, ["a_echo"]);
    home.write(PROJECT_FILE, file("other"));
    until_listed(&host, &[]).await;
    assert_eq!(server.seen("initialize").len(), 1);
}

#[tokio::test]
async fn refresh_lists_one_server_again_and_disconnect_touches_no_other() {
    let (a, b, home) = (Server::plain().await, Server::plain().await, Home::new());
    run(&home, &format!("add a {}", a.url())).await.ok();
    run(&home, &format!("add b {}", b.url())).await.ok();
    let host = home.host(&["serve"]);
    host.handshake(json!({})).await;
    until_listed(&host, &["a_echo", "b_echo"]).await;
    let lists = || (a.seen("tools/list").len(), b.seen("tools/list").len());
    let before = lists();
    run(&home, "refresh a").await.ok();
    until("a new list", || (lists().0 > before.0).then_some(())).await;
    run(&home, "disconnect a").await.ok();
    until_listed(&host, &["b_echo"]).await;
    assert_eq!((lists().1, b.seen("initialize").len()), (before.1, 1));
}

#[tokio::test]
async fn the_log_is_kept_bounded_and_can_be_cleared() {
    let home = Home::new();
    home.write("state/hub.old.log", "oldest\n");
    home.write("state/hub.log", format!("older\n{}\n", "x".repeat(600_000)));
    home.write("config.json", r#"{"mcpServers": {"bad": {}}}"#);
    let host = home.host(&["serve", "--config", "config.json"]);
    host.handshake(json!({})).await;
    until("the log", || (home.read("state/hub.old.log") + &home.read("state/hub.log")).contains("'bad'").then_some(()))
        .await;
    until("a fresh file", || home.read("state/hub.old.log").starts_with("older").then_some(())).await;
    drop(host);
    let log = run(&home, "logs").await.ok();
    assert!(log.starts_with("older\n") && log.contains("server 'bad'"));
    run(&home, "logs clear").await.ok();
    assert_eq!(run(&home, "logs --json").await.json(), json!({"lines": []}));
}
