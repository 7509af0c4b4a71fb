use serde_json::{Value, json};

use super::{aql, arguments, entry, envelope, hub, named, with_tools};
use crate::support::{said, text};

fn multi() -> Value {
    json!({"endpointMode": "multi"})
}

#[tokio::test]
async fn endpoints_name_their_operations_and_are_annotated_honestly() {
    let server = named("get_a add_b archive").await;
    let keys = json!({"endpointMode": "multi", "operations": {"archive": "delete"}});
    let (_home, host) = hub(json!({"s": entry(&server, keys)})).await;
    let tools = host.ask("tools/list", json!({})).await["result"]["tools"].take();
    let expected = [
        ("s_create", "add_b", false, false),
        ("s_read", "get_a", true, false),
        ("s_update", "none", false, true),
        ("s_delete", "archive", false, true),
        ("s_execute", "none", false, true),
    ];
    for (at, (name, listed, read_only, destructive)) in expected.into_iter().enumerate() {
        let description = tools[at]["description"].as_str().unwrap();
        assert!(description.contains(listed) && description.contains("introspect"), "{description}");
        assert_eq!(tools[at]["name"], name);
        assert_eq!(tools[at]["annotations"], json!({"readOnlyHint": read_only, "destructiveHint": destructive}));
    }
}

#[tokio::test]
async fn introspect_loses_nothing_of_a_definition() {
    let node = json!({"type": "object", "required": ["id"], "description": "A node"});
    let schema = json!({"properties": {"nodeData": node}, "required": ["nodeData"], "$defs": {"x": {"const": 1}}});
    let description = "Adds one. It cannot be undone.";
    let tool = json!({"name": "addChild", "description": description, "inputSchema": schema, "outputSchema": node});
    let server = with_tools(json!([tool]), |_, _| text("")).await;
    let (_home, host) = hub(json!({"s": entry(&server, multi())})).await;
    let introspect = async |params| aql(&host, "s_read", "introspect", params).await["data"].take();

    let brief =
        json!({"name": "addChild", "semantic_category": "CREATE", "endpoint": "create", "description": "Adds one."});
    assert_eq!(introspect(json!({"query": "operations"})).await["operations"][0], brief);
    let full = introspect(json!({"query": "operations", "name": "addChild"})).await["operation"].take();
    tool.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(full[key], *value));
    assert_eq!(
        full["parameters"],
        json!([{"name": "nodeData", "type": "object", "required": true, "description": "A node"}])
    );
    assert_eq!(full["mcpTool"], "s_create");
    assert_eq!(introspect(json!({"name": "nothing"})).await, json!({"operation": null}));
    assert_eq!(introspect(json!({"query": "types"})).await["types"][0]["kind"], "enum");
}

#[tokio::test]
async fn a_faulty_call_gets_the_specifications_error_and_does_not_run() {
    let tools = json!([{"name": "get", "inputSchema": {"required": ["id"]}}, {"name": "get_secret"}]);
    let server = with_tools(tools, |_, _| text("")).await;
    let keys = json!({"endpointMode": "multi", "excludeTools": ["*secret"]});
    let (_home, host) = hub(json!({"s": entry(&server, keys)})).await;
    let cases = [
        ("s_read", json!({}), "VALIDATION_MISSING_PARAM", false),
        ("s_read", json!({"operation": "get"}), "VALIDATION_MISSING_PARAM", false),
        ("s_read", json!({"operation": "get", "params": "id"}), "VALIDATION_INVALID_TYPE", false),
        ("s_read", json!({"operation": "get_secret"}), "NOT_FOUND_OPERATION", false),
        ("s_update", json!({"operation": "get", "params": {"id": 1}}), "VALIDATION_ENDPOINT_MISMATCH", true),
    ];
    for (tool, given, code, is_error) in cases {
        let reply = host.call(tool, given).await;
        assert_eq!((&envelope(&reply)["error"]["code"], &reply["result"]["isError"]), (&json!(code), &json!(is_error)));
    }
    host.call("s_read", json!({"operation": "get", "id": 1, "depth": 1, "params": {"depth": 2}})).await;
    assert_eq!(arguments(&server), [json!({"depth": 2, "id": 1})]);
}

#[tokio::test]
async fn a_result_becomes_an_envelope_with_the_other_blocks_after_it() {
    let server = with_tools(json!([{"name": "get"}]), |_, given| given.clone()).await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({"endpointMode": "unified"}))})).await;
    let wrapped = async |result| host.call("s_aql", json!({"operation": "get", "params": result})).await;
    let block = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AA==", "mimeType": "image/png"});

    let reply = wrapped(json!({"content": [image, block("a \"b\"")], "_meta": {"k": 1}})).await;
    let first = block(r#"{"success":true,"data":"a \"b\""}"#);
    assert_eq!(reply["result"], json!({"content": [first, image], "isError": false, "_meta": {"k": 1}}));
    let big = r#"{"id":12345678901234567890123}"#;
    assert_eq!(said(&wrapped(text(big)).await), format!(r#"{{"success":true,"data":{big}}}"#));
    assert_eq!(envelope(&wrapped(json!({"content": [block("1"), block("[x")]})).await)["data"], json!(["1", "[x"]));

    let reply =
        wrapped(json!({"content": [block("{ \"n\": 1 }"), block("A note")], "structuredContent": {"n": 1}})).await;
    assert_eq!(reply["result"]["content"], json!([block(r#"{"success":true,"data":{"n":1}}"#), block("A note")]));
    let reply = wrapped(json!({"content": [block("No such node")], "isError": true})).await;
    assert_eq!(reply["result"]["isError"], true);
    assert_eq!(envelope(&reply)["error"]["message"], "No such node");
}
