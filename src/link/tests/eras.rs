//! Modern hosts, and legacy hosts with a modern server.

use super::*;

fn modern(id: u64, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    request(id, method, params)
}

fn header(post: &Post, name: &str) -> Option<String> {
    post.stamp.mirrored.iter().find(|(own, _)| own == name).map(|(_, value)| value.to_str().unwrap().to_owned())
}

fn tool(name: &str, properties: Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
}

fn marked(kind: &str, mark: &str) -> Value {
    json!({"type": kind, "x-mcp-header": mark})
}

fn modern_host() -> Rig {
    let mut rig = Rig::bridge(|_| {});
    rig.open();
    rig
}

/// A legacy host that has listed the tools of a modern server, and our stream that listens to it.
fn translated() -> (Rig, Post) {
    let mut rig = modern_host();
    let greeting = rig.send(hello());
    rig.refuse(&greeting, refusal(Class::Refused, 400, -32022));
    let discover = rig.expect("server/discover");
    rig.succeed(&discover, discovered());
    assert_eq!(rig.told_one()["result"]["protocolVersion"], "2025-06-18");
    rig.host(notice("initialized", json!({})));
    let listen = rig.expect("subscriptions/listen");
    acknowledge(&mut rig, &listen);
    let list = rig.send(request(9, "tools/list", json!({})));
    rig.succeed(&list, json!({"tools": [{"name": "add_child"}]}));
    rig.told();
    (rig, listen)
}

fn acknowledge(rig: &mut Rig, listen: &Post) {
    rig.step(listen, Step::Accepted(None));
    rig.step(listen, Step::Message(message(&notice("subscriptions/acknowledged", json!({})))));
}

fn needs_input() -> Value {
    json!({"resultType": "input_required", "requestState": "s", "inputRequests": {"who": {"method": "elicitation/create"}}})
}

#[test]
fn an_unseen_tool_is_listed_first_and_again_after_a_mismatch() {
    let mut rig = modern_host();
    let arguments = json!({"a": {"n": 42.0}, "b": " x\r\n", "c": null});
    rig.host(modern(1, "tools/call", json!({"name": "t", "arguments": arguments})));
    let list = rig.expect("tools/list");
    rig.succeed(&list, json!({"tools": [tool("t", json!({"a": {"properties": {"n": marked("integer", "N")}}}))]}));
    let first = rig.expect("tools/call");
    assert_eq!(header(&first, "mcp-param-n").unwrap(), "42");

    rig.refuse(&first, refusal(Class::Refused, 400, -32020));
    let list = rig.expect("tools/list");
    rig.succeed(&list, json!({"tools": [tool("t", json!({"b": marked("string", "B"), "c": marked("string", "C")}))]}));
    let second = rig.expect("tools/call");
    assert_eq!(
        (header(&second, "mcp-param-b").unwrap(), header(&second, "mcp-param-c")),
        ("=?base64?IHgNCg==?=".into(), None)
    );

    rig.refuse(&second, refusal(Class::Refused, 400, -32020));
    assert_eq!(rig.told_one()["error"]["code"], -32020);
}

#[test]
fn tools_with_invalid_marks_are_left_out() {
    let mut rig = modern_host();
    let list = rig.send(modern(1, "tools/list", json!({})));
    let tools = [
        tool("empty", json!({"a": marked("string", "")})),
        tool("spaced", json!({"a": marked("string", "a b")})),
        tool("number", json!({"a": marked("number", "A")})),
        tool("twice", json!({"a": marked("string", "A"), "b": marked("string", "a")})),
        tool("in items", json!({"a": {"items": marked("string", "A")}})),
        tool("in a choice", json!({"a": {"oneOf": [marked("string", "A")]}})),
        tool("fine", json!({"x-mcp-header": {"default": {"x-mcp-header": 1}}, "a": marked("boolean", "A")})),
    ];
    rig.succeed(&list, json!({"tools": tools}));
    assert_eq!(rig.told_one()["result"]["tools"], json!([tools[6]]));
}

#[test]
fn a_listen_stream_is_opened_again_and_neither_times_out_nor_delays_the_end() {
    let mut rig = Rig::bridge(|settings| settings.timeout = Some(ms(100)));
    rig.open();
    let listen = rig.send(modern(1, "subscriptions/listen", json!({})));
    rig.step(&listen, Step::Accepted(None));
    rig.pass(ms(60_000));
    rig.refuse(&listen, Failure::new(Class::Unknown, "cut"));
    rig.pass(ms(250));
    assert_eq!(rig.expect("subscriptions/listen").message, listen.message);
    assert!(rig.told().is_empty() && rig.machine.is_idle());
}

#[test]
fn if_discovery_fails_or_is_silent_the_host_gets_the_first_error() {
    for is_silent in [false, true] {
        let mut rig = modern_host();
        let greeting = rig.send(hello());
        rig.refuse(&greeting, refusal(Class::Refused, 400, -32602));
        let discover = rig.expect("server/discover");
        if !is_silent {
            rig.refuse(&discover, refusal(Class::Refused, 400, -32601));
        }
        rig.pass(ms(6000));
        assert_eq!(rig.told_one()["error"]["code"], -32602);
    }
}

#[test]
fn a_401_says_nothing_about_the_era() {
    let mut rig = modern_host();
    let greeting = rig.send(hello());
    rig.refuse(&greeting, refusal(Class::Refused, 401, -32001));
    assert!(rig.sent().is_empty());
    assert_eq!(rig.told_one()["error"]["code"], -32001);
}

#[test]
fn a_round_that_could_not_be_sent_goes_on_without_asking_again() {
    let (mut rig, _) = translated();
    let first = rig.send(call(1));
    rig.succeed(&first, needs_input());
    let question = rig.told_one();
    rig.host(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}}));
    let second = rig.expect("tools/call");
    rig.refuse(&second, unreachable());
    rig.pass(ms(1000));
    rig.open();
    let third = rig.expect("tools/call");
    let params = value(&third.message)["params"].clone();
    assert_eq!((&params["inputResponses"]["who"]["action"], &params["requestState"]), (&json!("accept"), &json!("s")));
    assert_ne!(third.message.id(), Some("1"));
    rig.succeed(&third, json!({}));
    assert_eq!(rig.told_one()["id"], 1);
}

#[test]
fn a_question_outlives_an_outage() {
    let (mut rig, _) = translated();
    let first = rig.send(call(1));
    rig.step(&first, Step::Accepted(None));
    rig.succeed(&first, needs_input());
    let question = rig.told_one();
    let other = rig.send(call(2));
    rig.refuse(&other, unreachable());
    assert!(rig.told().is_empty());
    rig.host(json!({"jsonrpc": "2.0", "id": question["id"], "result": {}}));
    assert!(rig.expect("tools/call").message.param(&["inputResponses"]).is_some());
}

#[test]
fn a_call_cancelled_while_its_tool_is_listed_is_never_sent() {
    let mut rig = modern_host();
    rig.host(modern(1, "tools/call", json!({"name": "t"})));
    let list = rig.expect("tools/list");
    rig.host(cancel(1));
    rig.succeed(&list, json!({"tools": []}));
    assert!(rig.sent().is_empty() && rig.told().is_empty());
}

#[test]
fn rounds_are_bounded() {
    let (mut rig, _) = translated();
    rig.host(call(1));
    for _ in 0..=10 {
        let round = rig.expect("tools/call");
        rig.succeed(&round, json!({"resultType": "input_required", "requestState": "again"}));
    }
    assert!(rig.error().contains("after 10 rounds"));
}

#[test]
fn cancelling_a_call_cancels_its_question() {
    let (mut rig, _) = translated();
    let post = rig.send(call(1));
    rig.step(&post, Step::Accepted(None));
    rig.succeed(&post, needs_input());
    let question = rig.told_one();
    rig.host(cancel(1));
    assert_eq!(rig.told_one()["params"]["requestId"], question["id"]);
    assert!(rig.sent().is_empty());
}

#[test]
fn the_log_level_joins_the_hosts_own_meta() {
    let (mut rig, _) = translated();
    rig.host(request(1, "logging/setLevel", json!({"level": "debug"})));
    assert_eq!(rig.told_one()["result"], json!({}));
    let post = rig.send(request(2, "prompts/get", json!({"name": "p", "_meta": {"progressToken": 7}})));
    let meta = value(&post.message)["params"]["_meta"].clone();
    assert_eq!((&meta["progressToken"], &meta["io.modelcontextprotocol/logLevel"]), (&json!(7), &json!("debug")));
    assert_eq!(meta["io.modelcontextprotocol/clientCapabilities"], json!({"elicitation": {}}));
}

#[test]
fn a_subscription_replaces_the_stream_without_a_gap() {
    let (mut rig, old) = translated();
    rig.host(request(1, "resources/subscribe", json!({"uri": "map://1"})));
    let new = rig.expect("subscriptions/listen");
    let wanted = json!({"toolsListChanged": true, "resourceSubscriptions": ["map://1"]});
    assert_eq!(value(&new.message)["params"]["notifications"], wanted);
    assert!(rig.told().is_empty() && !rig.has_abandoned(&old));
    acknowledge(&mut rig, &new);
    assert!(rig.told_one()["id"] == 1 && rig.has_abandoned(&old));

    let meta = json!({"io.modelcontextprotocol/subscriptionId": value(&new.message)["id"]});
    rig.step(&new, Step::Message(message(&notice("resources/updated", json!({"uri": "map://1", "_meta": meta})))));
    assert_eq!(rig.told_one()["params"], json!({"uri": "map://1"}));
}
