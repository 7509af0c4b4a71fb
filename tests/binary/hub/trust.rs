use serde_json::{Value, json};

use super::{aql, arguments, configure, definitions, entry, envelope, hub, named, start, with_tools};
use crate::support::{Home, Host, call, failure, notification, said, success, text, until};

fn trusting(level: &str) -> Value {
    json!({"endpointMode": "unified", "trust": level})
}

/// The code of the error, or "ran".
async fn outcome(host: &Host, tool: &str, operation: &str, params: Value) -> String {
    aql(host, tool, operation, params).await["error"]["code"].as_str().unwrap_or("ran").to_owned()
}

async fn token(host: &Host, tool: &str, operation: &str, params: Value) -> Value {
    aql(host, tool, operation, params).await["error"]["details"]["confirmation_token"].take()
}

#[tokio::test]
async fn each_level_lets_through_what_it_promises() {
    let tools = json!([{"name": "get"}, {"name": "add"}, {"name": "drop"}, {"name": "write", "annotations": {"destructiveHint": true}}]);
    let server = with_tools(tools, |_, _| text("")).await;
    let (denied, asks) = ("PERMISSION_DENIED", "CONFIRMATION_REQUIRED");
    let levels = [
        ("untrusted", ["ran", denied, denied, denied]),
        ("user", ["ran", "ran", asks, asks]),
        ("developer", ["ran", "ran", asks, asks]),
        ("admin", ["ran"; 4]),
    ];
    let (_home, host) = hub(levels.iter().map(|(level, _)| (*level, entry(&server, trusting(level)))).collect()).await;
    for (level, expected) in levels {
        for (operation, expected) in ["get", "add", "drop", "write"].into_iter().zip(expected) {
            assert_eq!(
                outcome(&host, &format!("{level}_aql"), operation, json!({})).await,
                expected,
                "{level} {operation}"
            );
        }
    }
    assert_eq!(arguments(&server).len(), 9);

    for (tool, later) in [("user_aql", asks), ("developer_aql", "ran")] {
        let token = token(&host, tool, "drop", json!({})).await;
        assert_eq!(outcome(&host, tool, "drop", json!({"confirmation_token": token})).await, "ran");
        assert_eq!(outcome(&host, tool, "drop", json!({"other": 1})).await, later);
        assert_eq!(outcome(&host, tool, "write", json!({})).await, asks);
    }
}

#[tokio::test]
async fn a_token_is_good_once_for_that_call_on_that_server_and_is_not_passed_on() {
    let server = named("drop clear").await;
    let (_home, host) =
        hub(json!({"a": entry(&server, trusting("user")), "b": entry(&server, trusting("user"))})).await;
    let token = token(&host, "a_aql", "drop", json!({"id": 1, "all": {"x": 1, "y": 2}})).await;
    let params = |id: u8, token: &Value| json!({"all": {"y": 2, "x": 1}, "confirmation_token": token, "id": id});
    let cases = [
        ("a_aql", "drop", params(1, &json!("conf_guessed")), "TOKEN_INVALID"),
        ("b_aql", "drop", params(1, &token), "TOKEN_INVALID"),
        ("a_aql", "clear", params(1, &token), "TOKEN_SCOPE_MISMATCH"),
        ("a_aql", "drop", params(2, &token), "TOKEN_SCOPE_MISMATCH"),
        ("a_aql", "drop", params(1, &token), "ran"),
        ("a_aql", "drop", params(1, &token), "TOKEN_ALREADY_USED"),
    ];
    for (tool, operation, params, expected) in cases {
        assert_eq!(outcome(&host, tool, operation, params).await, expected);
    }
    assert_eq!(arguments(&server), [json!({"all": {"y": 2, "x": 1}, "id": 1})]);
}

#[tokio::test]
async fn on_a_server_that_is_not_folded_trust_holds_if_it_is_written() {
    let tools = json!([{"name": "drop", "inputSchema": {"type": "object", "additionalProperties": false}}]);
    let server = with_tools(tools, |_, given| text(&given.to_string())).await;
    let levels = [("free", Value::Null), ("user", "user".into()), ("untrusted", "untrusted".into())];
    let (_home, host) =
        hub(levels.into_iter().map(|(name, level)| (name, entry(&server, json!({"trust": level})))).collect()).await;
    assert_eq!(said(&host.call("free_drop", json!({})).await), "{}");
    assert_eq!(envelope(&host.call("untrusted_drop", json!({})).await)["error"]["code"], "PERMISSION_DENIED");
    let token = envelope(&host.call("user_drop", json!({})).await)["error"]["details"]["confirmation_token"].take();
    assert_eq!(said(&host.call("user_drop", json!({"confirmation_token": token})).await), "{}");
    let listed = host.ask("tools/list", json!({})).await;
    assert_eq!(listed["result"]["tools"][1]["inputSchema"]["properties"]["confirmation_token"]["type"], "string");
}

#[tokio::test]
async fn a_host_with_elicitation_asks_the_person_and_only_a_yes_runs_the_call() {
    let (server, home) = (named("drop").await, Home::new());
    configure(&home, json!({"s": entry(&server, trusting("user"))}));
    let host = start(&home, json!({"elicitation": {}})).await;
    let asked = async |id: usize| {
        host.send(call(id, "s_aql", json!({"operation": "drop", "params": {"node": id}})));
        let question = until("question", || host.seen("elicitation/create").get(id - 1).cloned()).await;
        assert!(question["params"]["message"].as_str().unwrap().ends_with(&format!("drop {{\"node\":{id}}}")));
        question["id"].clone()
    };
    host.send(success(&asked(1).await, json!({"action": "decline"})));
    host.send(failure(&asked(2).await, -32603, "No window"));
    for id in [1, 2] {
        assert_eq!(envelope(&host.reply(id).await)["error"]["code"], "PERMISSION_DENIED");
    }
    let question = asked(3).await;
    host.send(notification("notifications/cancelled", json!({"requestId": 3})));
    assert_eq!(host.heard("notifications/cancelled").await["params"]["requestId"], question);
    host.send(success(&question, json!({"action": "accept"})));
    host.send(success(&asked(4).await, json!({"action": "accept", "content": {}})));
    assert_eq!(envelope(&host.reply(4).await)["success"], true);
    assert_eq!(arguments(&server), [json!({"node": 4})]);
}

#[tokio::test]
async fn a_call_with_no_id_reaches_no_server() {
    let server = named("get drop").await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({"trust": "untrusted"}))})).await;
    host.send(notification("tools/call", json!({"name": "drop"})));
    assert_eq!(said(&host.call("s_get", json!({})).await), "get");
    assert_eq!(arguments(&server), [json!({})]);
}

#[tokio::test]
async fn the_call_command_sends_an_untrusted_native_server_only_reads() {
    let (server, home) = (named("mcp_aql_read").await, Home::new());
    configure(&home, json!({"s": entry(&server, json!({"trust": "untrusted"}))}));
    let (read, delete) = (json!({"operation": "list_all"}), json!({"operation": "delete_all"}));
    for (arguments, code) in [(&delete, 1), (&json!({"operations": [read, delete]}), 1), (&read, 0)] {
        assert_eq!(home.run(&["call", "s", "mcp_aql_read", &arguments.to_string()]).await.code, Some(code));
    }
    assert_eq!(arguments(&server), [read]);
}

#[tokio::test]
async fn a_native_server_is_asked_for_its_kinds_again_after_an_outage() {
    let listing = json!({"success": true, "data": {"operations": [{"name": "retire", "semantic_category": "DELETE"}]}});
    let server = with_tools(definitions("mcp_aql"), move |_, _| text(&listing.to_string())).await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({"retries": 0}))})).await;
    server.stop().await;
    assert_eq!(host.call("s_aql", json!({"operation": "retire"})).await["error"]["code"], -32000);
    server.start().await;
    assert_eq!(outcome(&host, "s_aql", "retire", json!({})).await, "CONFIRMATION_REQUIRED");
}
