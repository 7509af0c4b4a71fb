use serde_json::{Value, json};

use super::{configure, definitions, entry, hub, named, server, start};
use crate::support::{Home, Server, call, event, notification, reply, request, said, stream, success, until};

#[tokio::test]
async fn all_but_the_name_keeps_its_bytes() {
    let odd = r#"{"z":1.0,"big":12345678901234567890123,"a":"\u0061"}"#;
    let server = Server::scripted(move |exchange, _| {
        let result = match exchange.method() {
            "tools/list" => format!(r#"{{"tools":[{{"x":{odd},"name":"t.1"}}]}}"#),
            "tools/call" => odd.to_owned(),
            _ => return None,
        };
        Some(reply(200, format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, exchange.id())))
    })
    .await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({}))})).await;
    let line = |name| format!(r#"{{"id":7,"method":"tools/call","params":{{"arguments":{odd},"name":"{name}"}}}}"#);
    host.send(line("s_t_1"));
    host.reply(7).await;
    assert_eq!(server.calls("t.1")[0].body, line("t.1"));
    assert!(host.lines()[1].contains(&format!(r#"[{{"x":{odd},"name":"s_t_1"}}]"#)));
    assert!(host.lines()[2].contains(odd));
}

#[tokio::test]
async fn the_handshake_passes_capabilities_up_and_instructions_down() {
    let (server, home) = (server(|_| None).await, Home::new());
    configure(&home, json!({"s": entry(&server, json!({}))}));
    let mut first = start(&home, json!({"sampling": {}})).await;
    assert_eq!(server.seen("initialize")[0].message["params"]["capabilities"], json!({"sampling": {}}));
    first.end_input();
    first.exit().await;

    server.stop().await;
    let host = home.host(&["serve"]);
    assert_eq!(host.ask("server/discover", json!({})).await["error"]["code"], -32601);
    let instructions = host.handshake(json!({})).await["instructions"].take();
    assert_eq!(instructions, "# s (its tools and prompts start with s_)\n\nBe brief.");
}

#[tokio::test]
async fn pages_become_one_even_if_they_run_in_a_circle() {
    let server = server(|exchange| {
        let page = exchange.message["params"]["cursor"].as_str().unwrap_or("a");
        let next = if page == "b" { "c" } else { "b" };
        (exchange.method() == "tools/list").then(|| json!({"tools": definitions(page), "nextCursor": next}))
    })
    .await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({}))})).await;
    assert_eq!(host.ask("tools/list", json!({})).await["result"], json!({"tools": definitions("s_a s_b s_c")}));
}

#[tokio::test]
async fn a_filtered_tool_is_as_unknown_as_any() {
    let server = named("get_a get_b put_a").await;
    let filter = json!({"includeTools": ["get_*"], "excludeTools": ["*b"]});
    let (_home, host) = hub(json!({"s": entry(&server, filter)})).await;
    assert_eq!(host.tool_names().await, ["s_get_a"]);
    for tool in ["s_get_b", "s_put_a", "get_a"] {
        assert_eq!(host.call(tool, json!({})).await["error"]["code"], -32602);
    }
    assert!(server.seen("tools/call").is_empty());
}

#[tokio::test]
async fn prompts_and_their_completions_go_by_the_servers_own_name() {
    let server = server(|exchange| match exchange.method() {
        "prompts/list" => Some(json!({"prompts": [{"name": "plan"}]})),
        "prompts/get" => Some(json!({"description": exchange.message["params"]["name"]})),
        _ => None,
    })
    .await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({}))})).await;
    assert_eq!(host.ask("prompts/list", json!({})).await["result"]["prompts"], json!([{"name": "s_plan"}]));
    assert_eq!(host.ask("prompts/get", json!({"name": "s_plan"})).await["result"]["description"], "plan");
    let completed = host.ask("completion/complete", json!({"ref": {"type": "ref/prompt", "name": "s_plan"}})).await;
    assert_eq!(completed["result"]["completion"]["values"], json!([]));
    assert_eq!(server.seen("completion/complete")[0].message["params"]["ref"]["name"], "plan");
}

#[tokio::test]
async fn a_batch_across_servers_is_answered_as_one() {
    let (a, b) = (named("x").await, named("y").await);
    let (_home, host) = hub(json!({"a": entry(&a, json!({})), "b": entry(&b, json!({}))})).await;
    host.send(json!([call(1, "a_x", json!({})), call(2, "b_y", json!({})), request(3, "ping", json!({}))]));
    assert_eq!([said(&host.reply(1).await), said(&host.reply(2).await)], ["x", "y"]);
    let last: Value = serde_json::from_str(host.lines().last().unwrap()).unwrap();
    assert_eq!(last.as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn progress_comes_down_and_a_cancellation_goes_to_that_server_alone() {
    let held = std::sync::Mutex::new(Vec::new());
    let slow = Server::scripted(move |exchange, _| {
        let (events, response) = (exchange.tool() == "echo").then(stream)?;
        events
            .send(event(notification("notifications/progress", json!({"progressToken": "p", "progress": 1}))))
            .unwrap();
        held.lock().unwrap().push(events);
        Some(response)
    })
    .await;
    let other = Server::plain().await;
    let (_home, host) = hub(json!({"slow": entry(&slow, json!({})), "other": entry(&other, json!({}))})).await;
    host.send(request(1, "tools/call", json!({"name": "slow_echo", "_meta": {"progressToken": "p"}})));
    assert_eq!(host.heard("notifications/progress").await["params"]["progressToken"], "p");
    host.send(notification("notifications/cancelled", json!({"requestId": 1})));
    until("cancellation", || slow.seen("notifications/cancelled").pop()).await;
    host.call("other_echo", json!({})).await;
    assert!(other.seen("notifications/cancelled").is_empty() && host.replies(1).is_empty());
}

#[tokio::test]
async fn servers_that_ask_under_one_id_are_kept_apart() {
    let (a, b) = (Server::plain().await, Server::plain().await);
    let (_home, host) = hub(json!({"a": entry(&a, json!({})), "b": entry(&b, json!({}))})).await;
    a.push(request(1, "roots/list", json!({}))).await;
    b.push(request(1, "sampling/createMessage", json!({"_meta": {"progressToken": 1}}))).await;
    let (of_a, of_b) = (host.heard("roots/list").await, host.heard("sampling/createMessage").await);

    let token = &of_b["params"]["_meta"]["progressToken"];
    host.send(notification("notifications/progress", json!({"progressToken": token, "progress": 1})));
    host.send(success(&of_b["id"], json!({"for": "b"})));
    let answer = until("answer", || b.log().into_iter().find(|it| it.message["result"].is_object())).await;
    assert_eq!(answer.message, success(&json!(1), json!({"for": "b"})));
    let progress = until("progress", || b.seen("notifications/progress").pop()).await;
    assert_eq!(progress.message["params"]["progressToken"], 1);

    a.push(notification("notifications/cancelled", json!({"requestId": 1}))).await;
    assert_eq!(host.heard("notifications/cancelled").await["params"]["requestId"], of_a["id"]);
}

#[tokio::test]
async fn the_log_level_goes_up_and_messages_come_down_with_their_source() {
    let server = Server::plain().await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({}))})).await;
    assert_eq!(host.ask("logging/setLevel", json!({"level": "debug"})).await["result"], json!({}));
    assert_eq!(until("level", || server.seen("logging/setLevel").pop()).await.message["params"]["level"], "debug");
    server.push(notification("notifications/message", json!({"level": "info", "data": "hi"}))).await;
    assert_eq!(host.heard("notifications/message").await["params"]["logger"], "s");
}
