use serde_json::{Value, json};

use super::{PROJECT_FILE, USER_FILE, refusal, run};
use crate::support::{BINARY, Exchange, Home, Server, failure, reply, success};

fn home_with(servers: Value) -> Home {
    let home = Home::new();
    home.write(USER_FILE, json!({"mcpServers": servers}).to_string());
    home
}

/// Two pages of tools, and one item in each other list.
fn catalogue(exchange: &Exchange) -> Option<Value> {
    let tool = |name, description| json!({"name": name, "description": description, "inputSchema": {"type": "object"}});
    Some(match exchange.method() {
        "tools/list" if exchange.message["params"]["cursor"].is_null() => {
            json!({"tools": [tool("get_map", "Reads\nit \u{1b}[2J"), tool("hidden", "")], "nextCursor": "2"})
        }
        "tools/list" => json!({"tools": [tool("delete_node", "Removes one")]}),
        "resources/list" => json!({"resources": [{"uri": "map://1", "name": "first"}]}),
        "resources/templates/list" => json!({"resourceTemplates": [{"uriTemplate": "map://{id}", "name": "any"}]}),
        "prompts/list" => {
            json!({"prompts": [{"name": "plan", "arguments": [{"name": "a", "required": true}, {"name": "b"}]}]})
        }
        _ if exchange.tool() == "fail" => {
            json!({"isError": true, "content": [{"type": "text", "text": "no"}, {"type": "image", "mimeType": "image/png"}]})
        }
        _ => return None,
    })
}

async fn maps() -> Server {
    Server::scripted(|exchange, _| match exchange.tool() {
        "absent" => Some(reply(200, failure(exchange.id(), -32602, "Unknown tool"))),
        _ => catalogue(exchange).map(|result| reply(200, success(exchange.id(), result))),
    })
    .await
}

#[tokio::test]
async fn status_shows_each_server_s_route_or_the_cause() {
    let (server, down) = (Server::plain().await, Server::down(|_, _| None));
    let home = home_with(json!({
        "web": {"url": server.url()},
        "child": {"command": BINARY, "args": ["--url", server.url()]},
        "off": {"url": down.url(), "disabled": true},
        "down": {"url": down.url(), "wait": true},
        "missing": {"command": "no-such-program-here"},
        "docker": {"command": "./bin/docker", "args": ["run", "--rm", "image"]},
        "bad": {},
    }));
    let ran = run(&home, "status --json").await;
    let servers = &serde_json::from_str::<Value>(&ran.out).unwrap()["servers"];
    let states: Vec<_> = servers.as_array().unwrap().iter().map(|server| server["state"].as_str().unwrap()).collect();
    assert_eq!((ran.code, states), (Some(1), vec!["ok", "ok", "off", "failed", "failed", "failed", "failed"]));
    assert_eq!((&servers[0]["protocolVersion"], &servers[0]["tools"]), (&json!("2025-11-25"), &json!(1)));
    assert_eq!(servers[1]["transport"], "stdio");
    for (at, cause) in [(3, &*down.port.to_string()), (4, "no-such-program-here"), (5, "needs -i"), (6, "neither")] {
        assert!(servers[at]["error"].as_str().unwrap().contains(cause), "{}", servers[at]);
    }
    assert!(run(&home, "status web").await.ok().contains("2025-11-25"));
}

#[tokio::test]
async fn the_lists_follow_pages_and_filters() {
    let server = maps().await;
    let home = home_with(json!({"maps": {"url": server.url(), "excludeTools": ["hid*"]}}));
    let tools = run(&home, "tools").await.ok();
    let table = "\
SERVER  TOOL         KIND    DESCRIPTION
maps    get_map      read    Reads it \\u{1b}[2J
maps    delete_node  delete  Removes one
";
    assert!(tools.starts_with(table) && tools.contains("in unified mode"), "{tools}");
    let listed = &run(&home, "tools maps --json").await.json()["servers"][0];
    assert_eq!(listed["kinds"], json!({"get_map": "read", "delete_node": "delete"}));
    assert!(listed["bytes"]["unified"].as_u64() < listed["bytes"]["multi"].as_u64(), "{listed}");
    assert!(run(&home, "resources").await.ok().ends_with("maps    map://1     first\nmaps    map://{id}  any\n"));
    assert!(run(&home, "prompts").await.ok().ends_with("maps    plan    a [b]\n"));
}

#[tokio::test]
async fn call_sends_the_arguments_as_typed_and_fails_when_the_tool_does() {
    let server = maps().await;
    let home = home_with(json!({"maps": {"url": server.url(), "headers": {"X-A": "saved", "X-B": "saved"}}}));
    let arguments = "{\"say\":\"hi\",\n\"n\":1.500}";
    assert_eq!(home.run(&["call", "maps", "echo", arguments, "-H", "x-a: typed"]).await.ok(), "hi\n");
    let sent = server.log().into_iter().find(|exchange| exchange.body.contains("1.500"));
    assert_eq!(
        sent.map(|sent| (sent.headers["x-a"].clone(), sent.headers["x-b"].clone())).unwrap(),
        ("typed".parse().unwrap(), "saved".parse().unwrap())
    );
    let failed = run(&home, &format!("call {} fail", server.url())).await;
    assert_eq!((failed.code, &*failed.out), (Some(1), "no\n[image image/png]\n"));
    assert!(refusal(&home, "call maps absent").await.contains("Unknown tool"));
    assert!(refusal(&home, "call maps echo [1]").await.contains("must be a JSON object"));
}

#[tokio::test]
async fn call_keeps_to_the_entry_s_limits() {
    let server = maps().await;
    let home = home_with(json!({
        "maps": {"url": server.url(), "excludeTools": ["hidden"], "trust": "untrusted"},
        "off": {"url": server.url(), "disabled": true},
    }));
    assert!(refusal(&home, "call maps hidden").await.contains("excludeTools"));
    assert!(refusal(&home, "call maps delete_node").await.contains("untrusted"));
    assert!(refusal(&home, "call off get_map").await.contains("switched off"));
    assert!(server.seen("tools/call").is_empty());
    assert_eq!(run(&home, "call maps get_map").await.ok(), "OK\n");
}

#[tokio::test]
async fn nothing_in_an_unapproved_file_is_reached() {
    let (server, home) = (Server::plain().await, Home::new());
    home.write(PROJECT_FILE, json!({"mcpServers": {"s": {"url": server.url()}}}).to_string());
    for line in ["status", "status s", "tools", "resources s", "call s echo"] {
        assert!(run(&home, line).await.err.contains("not approved"), "{line}");
    }
    assert!(server.log().is_empty());
}

#[tokio::test]
async fn the_bridge_s_url_variable_does_not_apply_to_an_entry() {
    let server = Server::plain().await;
    let home = home_with(json!({"s": {"port": server.port}}));
    let ran = crate::support::Ran::from(home.command(&["status"]).env("MIND_ELIXIR_MCP_URL", server.url())).await;
    assert!(ran.code == Some(1) && server.log().is_empty(), "{ran:?}");
}

#[cfg(unix)]
#[tokio::test]
async fn an_interrupted_command_leaves_no_program_behind() {
    let script = "sleep 60 & echo $! > pid.tmp; mv pid.tmp pid; wait";
    let home = home_with(json!({"s": {"command": "sh", "args": ["-c", script]}}));
    let mut command = home.host(&["tools"]);
    let pid = crate::support::until("pid", || home.read("pid").trim().parse().ok()).await;
    command.terminate();
    assert_eq!(command.exit().await, Some(1));
    let pid = rustix::process::Pid::from_raw(pid).unwrap();
    let is_zombie =
        || std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid())).is_ok_and(|stat| stat.contains(") Z "));
    crate::support::until("end", || (rustix::process::test_kill_process(pid).is_err() || is_zombie()).then_some(()))
        .await;
}
