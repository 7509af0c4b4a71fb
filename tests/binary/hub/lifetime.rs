use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::{configure, definitions, entry, hub, named, start};
use crate::support::{BINARY, Home, Host, Server, call, hello, notification, reply, said, success, until};

const CHANGED: &str = "notifications/tools/list_changed";

/// Lists again after each `list_changed`, as a host does, until the names are these.
async fn changes_to(host: &Host, expected: &[&str], mut seen: usize) {
    loop {
        seen = until("list_changed", || Some(host.seen(CHANGED).len()).filter(|count| *count > seen)).await;
        if host.tool_names().await == expected {
            return;
        }
    }
}

/// Its one tool is `old` until the switch is set, and then `new`.
async fn changing() -> (Server, Arc<AtomicBool>) {
    let switch = Arc::new(AtomicBool::new(false));
    let is_new = switch.clone();
    let server = Server::scripted(move |exchange, _| {
        let tools = definitions(if is_new.load(Ordering::Relaxed) { "new" } else { "old" });
        (exchange.method() == "tools/list").then(|| reply(200, success(exchange.id(), json!({"tools": tools}))))
    });
    (server.await, switch)
}

#[tokio::test]
async fn a_broken_server_is_logged_under_its_name_and_the_others_serve() {
    let server = Server::plain().await;
    let child = json!({"command": BINARY, "args": ["--url", server.url()]});
    let unusable = json!({"url": server.url().replace("http:", "https:"), "caCert": "missing.pem"});
    let (home, host) =
        hub(json!({"lost": {"command": "no-such-program"}, "bad": {}, "odd": unusable, "s": child})).await;
    assert_eq!(said(&host.call("s_echo", json!({"say": "hi"})).await), "hi");
    for (name, cause) in [("lost", "no-such-program"), ("bad", "neither a command nor a url"), ("odd", "missing.pem")] {
        let is_logged = |log: String| log.lines().any(|line| line.contains(name) && line.contains(cause));
        until(cause, || (is_logged(host.stderr()) && is_logged(home.read("state/hub.log"))).then_some(())).await;
    }
}

#[tokio::test]
async fn a_change_to_the_file_touches_only_the_servers_that_changed() {
    let (kept, gone, added) = (named("a").await, named("b").await, named("c").await);
    let (home, host) = hub(json!({"kept": entry(&kept, json!({})), "gone": entry(&gone, json!({}))})).await;
    configure(&home, json!({"kept": entry(&kept, json!({})), "added": entry(&added, json!({}))}));
    changes_to(&host, &["kept_a", "added_c"], 0).await;
    assert_eq!((kept.seen("initialize").len(), kept.seen("tools/list").len()), (1, 1));
    until("end of the session", || gone.log().into_iter().find(|exchange| exchange.verb == "DELETE")).await;
}

#[tokio::test]
async fn a_servers_list_changed_brings_its_new_tools() {
    let (server, is_new) = changing().await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({}))})).await;
    is_new.store(true, Ordering::Relaxed);
    server.push(notification(CHANGED, json!({}))).await;
    changes_to(&host, &["s_new"], 0).await;
}

#[tokio::test]
async fn a_server_that_stays_down_loses_its_tools_until_it_returns() {
    let server = Server::plain().await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({"retries": 0}))})).await;
    server.stop().await;
    assert_eq!(host.call("s_echo", json!({})).await["error"]["code"], -32000);
    changes_to(&host, &[], 0).await;
    let seen = host.seen(CHANGED).len();
    server.start().await;
    changes_to(&host, &["s_echo"], seen).await;
}

#[tokio::test]
async fn a_lazy_server_sleeps_until_a_call_or_a_refresh() {
    let (server, is_new) = changing().await;
    let (home, _first) = hub(json!({"s": entry(&server, json!({"lazy": true}))})).await;
    let (called, refreshed) = (start(&home, json!({})).await, start(&home, json!({})).await);
    called.ask("logging/setLevel", json!({"level": "info"})).await;
    called.ask("resources/list", json!({})).await;
    assert_eq!(called.tool_names().await, ["s_old"]);
    assert_eq!(server.seen("initialize").len(), 1);
    assert_eq!(said(&called.call("s_old", json!({})).await), "OK");

    is_new.store(true, Ordering::Relaxed);
    home.run(&["refresh"]).await.ok();
    changes_to(&called, &["s_new"], 0).await;
    changes_to(&refreshed, &["s_new"], 0).await;
}

#[tokio::test]
async fn what_was_asked_before_the_end_of_input_is_answered() {
    let (server, home) = (Server::plain().await, Home::new());
    configure(&home, json!({"s": entry(&server, json!({}))}));
    let mut host = home.host(&["serve"]);
    host.send(format!("{}\n{}", hello(json!({})), call(1, "s_echo", json!({}))));
    host.end_input();
    assert_eq!(host.exit().await, Some(0));
    assert_eq!(said(&host.replies(1)[0]), "OK");
}

#[cfg(unix)]
#[tokio::test]
async fn neither_a_signal_nor_the_end_of_input_leaves_a_process() {
    let ends = [Host::end_input, |host: &mut Host| host.terminate()];
    let trials = ends.map(async |end| {
        let home = Home::new();
        // The pipe stays open for as long as any process of the family lives.
        let script = "mkfifo alive; trap '' TERM; exec 3>alive; sleep 60 & wait";
        configure(&home, json!({"s": {"command": "sh", "args": ["-c", script]}}));
        let (mut host, pipe) = (home.host(&["serve"]), home.path("alive"));
        host.handshake(json!({})).await;
        until("pipe", || pipe.exists().then_some(())).await;
        let pipe = tokio::task::spawn_blocking(|| std::fs::File::open(pipe)).await.unwrap().unwrap();
        end(&mut host);
        assert_eq!(host.exit().await, Some(0));
        let closed = tokio::task::spawn_blocking(|| std::io::read_to_string(pipe));
        tokio::time::timeout(crate::support::PATIENCE, closed).await.unwrap().unwrap().unwrap();
    });
    futures_util::future::join_all(trials).await;
}

#[cfg(unix)]
#[tokio::test]
async fn an_entry_that_starts_this_same_serve_is_refused() {
    let server = Server::plain().await;
    let (_home, host) = hub(json!({
        "s": entry(&server, json!({})),
        "plainly": {"command": BINARY, "args": ["serve"]},
        "by-script": {"command": "sh", "args": ["-c", "\"$0\" serve", BINARY]},
        "part": {"command": BINARY, "args": ["serve", "s"]},
    }))
    .await;
    assert_eq!(host.tool_names().await, ["s_echo", "part_s_echo"]);
    for name in ["plainly", "by-script"] {
        let is_refusal = |line: &str| line.contains(name) && line.contains("this same `serve` again");
        until(name, || host.stderr().lines().any(is_refusal).then_some(())).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_program_that_floods_holds_up_neither_the_host_nor_the_end() {
    let home = Home::new();
    configure(&home, json!({"s": {"command": "yes", "args": [notification(CHANGED, json!({})).to_string()]}}));
    let mut host = home.host(&["serve"]);
    host.handshake(json!({})).await;
    assert_eq!(host.ask("ping", json!({})).await["result"], json!({}));
    host.terminate();
    assert_eq!(host.exit().await, Some(0));
}

#[tokio::test]
async fn a_lazy_program_is_remembered_whichever_serve_starts_it() {
    let server = Server::plain().await;
    let (home, _first) = hub(json!({"s": {"command": BINARY, "args": ["--url", server.url()], "lazy": true}})).await;
    let second = home.host(&["serve", "s"]);
    second.handshake(json!({})).await;
    assert_eq!(second.tool_names().await, ["s_echo"]);
    assert_eq!(server.seen("initialize").len(), 1);
}
