//! `doctor` names the step that fails, the cause and the fix.

use axum::response::{Html, IntoResponse};
use serde_json::{Value, json};

use super::{CURSOR, Desk};
use crate::support::{BINARY, Ran, Server, failure, reply};

struct Report(Vec<Value>);

impl Report {
    async fn of(desk: &Desk, args: &[&str]) -> Self {
        let ran = desk.run(&[&["doctor", "--json"], args].concat()).await;
        let json: Value = serde_json::from_str(&ran.out).unwrap();
        let report = Self(json["steps"].as_array().unwrap().clone());
        let passed = report.0.iter().all(|step| step["status"] != "fail");
        assert_eq!((json["ok"].as_bool(), ran.code), (Some(passed), Some(i32::from(!passed))));
        report
    }

    #[track_caller]
    fn says(&self, step: &str, status: &str, part: &str) {
        let fits = |line: &Value| line["step"] == step && line["status"] == status && line.to_string().contains(part);
        assert!(self.0.iter().any(fits), "{step} {status} '{part}' in {:#}", json!(self.0));
    }

    /// That step alone fails, and has a fix.
    #[track_caller]
    fn fails(&self, step: &str, part: &str) {
        self.says(step, "fail", part);
        let failed: Vec<_> = self.0.iter().filter(|line| line["status"] == "fail").collect();
        assert!(failed.len() == 1 && failed[0]["fix"].is_string(), "{failed:?}");
    }
}

#[tokio::test]
async fn it_walks_every_step_with_the_installed_entrys_settings_and_calls_no_tool() {
    let server = Server::scripted(|got, _| (got.uri.path() == "/ping").then(|| "pong".into_response())).await;
    let desk = Desk::new();
    desk.run(&["install", "cursor", "--port", &server.port.to_string()]).await.ok();
    let out = desk.run(&["doctor", "--timeout", "20000"]).await.ok();
    let mut steps: Vec<_> =
        out.lines().map(|line| line.strip_prefix("ok").unwrap().split_whitespace().next().unwrap()).collect();
    steps.dedup();
    assert_eq!(
        steps.join(" "),
        "version settings dns connection tls ping transport authentication handshake tools cursor"
    );
    assert!(out.contains(&format!("{}, from the entry in Cursor", server.url())), "{out}");
    assert!(out.contains("--timeout 20000, from the command line"), "{out}");
    assert!(server.seen("tools/call").is_empty());
}

#[tokio::test]
async fn it_fills_the_variables_that_the_entry_sets() {
    let (desk, server) = (Desk::new(), Server::plain().await);
    let args = json!(["--wait", "--url", "${env:AT}", "-H", "X-Key: ${KEY:-none}"]);
    let env = json!({"AT": server.url(), "KEY": "sesame"});
    desk.give_cursor(json!({"mind-elixir": {"command": BINARY, "args": args, "env": env}}));
    Report::of(&desk, &[]).await.says("tools", "ok", "1 listed");
    assert_eq!(server.seen("tools/list")[0].header("x-key"), Some("sesame"));
}

#[tokio::test]
async fn a_missing_ping_or_entry_is_only_a_note() {
    let (desk, server) = (Desk::new(), Server::plain().await);
    desk.give_cursor(json!({}));
    desk.run(&["doctor", &server.at("/sse")]).await.ok();
    let report = Report::of(&desk, &[&server.at("/sse")]).await;
    report.says("ping", "note", "/ping");
    report.says("transport", "ok", "HTTP+SSE");
    report.says("cursor", "note", "install cursor");
}

#[tokio::test]
async fn failures_below_mcp_end_the_walk() {
    let desk = Desk::new();
    let report = Report::of(&desk, &["--port", &desk.port]).await;
    report.fails("connection", "Mind Elixir Desktop is not running");
    report.says("handshake", "skip", "");
    Report::of(&desk, &["--port", "none"]).await.fails("settings", "--port");
    let plain = Server::plain().await;
    Report::of(&desk, &[&plain.url().replace("http:", "https:")]).await.fails("tls", "http://");
}

#[tokio::test]
async fn a_port_that_answers_with_something_else_is_named() {
    for status in [200, 404] {
        let page = move || (axum::http::StatusCode::from_u16(status).unwrap(), Html("<p>Hello")).into_response();
        let server = Server::scripted(move |_, _| Some(page())).await;
        let report = Report::of(&Desk::new(), &[&server.url()]).await;
        report.fails("transport", &format!("port {} answers, but not with MCP", server.port));
    }
}

#[tokio::test]
async fn a_refusal_is_put_at_its_step() {
    let locked = Server::scripted(|_, _| Some(reply(401, ""))).await;
    Report::of(&Desk::new(), &[&locked.url()]).await.fails("authentication", "--header");
    let half_open = Server::scripted(|got, _| (got.method() == "tools/list").then(|| reply(401, ""))).await;
    Report::of(&Desk::new(), &[&half_open.url()]).await.fails("tools", "valid token");
    for (method, step) in [("initialize", "handshake"), ("tools/list", "tools")] {
        let refuse = move |id: &Value| reply(200, failure(id, -32603, "out of order"));
        let server = Server::scripted(move |got, _| (got.method() == method).then(|| refuse(got.id()))).await;
        Report::of(&Desk::new(), &[&server.url()]).await.fails(step, "out of order");
    }
}

#[tokio::test]
async fn no_secret_is_shown_even_if_the_server_repeats_it() {
    let echo = |got: &crate::support::Exchange| format!("{:?} {:?}", got.header("x-team"), got.uri.query());
    let server = Server::scripted(move |got, _| Some(reply(200, failure(got.id(), -32603, &echo(got))))).await;
    let url = format!("http://me:sesame-1@127.0.0.1:{}/mcp?team=sesame-2", server.port);
    let desk = Desk::new();
    desk.run(&["install", "cursor", "--url", &url, "-H", "X-Team: sesame-3", "--client-secret", "sesame-4"]).await.ok();
    for args in [&["doctor"][..], &["doctor", "--json", "--client-metadata-url", "https://a.test/c?v=sesame-5"]] {
        let Ran { out, err, .. } = desk.run(args).await;
        assert!(out.contains("X-Team") && !format!("{out}{err}").contains("sesame"), "{out}{err}");
    }
}

#[tokio::test]
async fn each_entry_that_a_host_cannot_use_is_explained() {
    let (desk, server) = (Desk::new(), Server::plain().await);
    let cases = [
        (json!({"command": desk.path("gone/mind-elixir-mcp")}), "fail", "is gone"),
        (json!({"command": BINARY, "args": ["--prot", "1"]}), "fail", "--port"),
        (json!({"command": BINARY, "args": ["--port", "0"]}), "fail", "not a port"),
        (json!({"command": "mind-elixir-mcp"}), "note", "PATH"),
        (json!({"command": BINARY, "disabled": true}), "note", "switched off"),
        (json!({"command": BINARY, "args": ["-H", "A: ${KEY}"]}), "note", "KEY"),
        (json!({"command": BINARY, "args": ["serve", "--config", "lost.json"]}), "note", "no such file"),
        (json!({"command": BINARY}), "note", "--wait"),
        (json!({"command": "npx", "args": ["@mind-elixir/mcp"]}), "note", "to replace it"),
    ];
    for (entry, status, part) in cases {
        desk.give_cursor(json!({"maps": entry}));
        Report::of(&desk, &[&server.url()]).await.says("cursor", status, part);
    }
    desk.write(".claude.json", "{\n  // mine\n}");
    desk.write(CURSOR, "{\n,");
    let report = Report::of(&desk, &[&server.url()]).await;
    report.fails("cursor", "line 2");
    report.says("claude-code", "note", "on line 2, which Claude Code may refuse");
}
