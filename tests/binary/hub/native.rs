use serde_json::{Value, json};

use super::{aql, arguments, definitions, entry, envelope, hub, with_tools};
use crate::support::{Server, said, text};

const FIVE: &str = "mcp_aql_create mcp_aql_read mcp_aql_update mcp_aql_delete mcp_aql_execute";

/// Strays from the specification as real ones do. `activate` and `import_view` are its reads; `purge` has a token.
async fn native(tools: &str) -> Server {
    with_tools(definitions(tools), |tool, given| {
        let operations = ["activate", "import_view"].map(|name| json!({"element_name": name, "endpoint": "READ"}));
        let demand = json!({"code": "CONFIRMATION_REQUIRED", "details": {"confirmation_token": "conf_theirs"}});
        let answer = match given["operation"].as_str().unwrap_or_default() {
            "introspect" => json!({"success": true, "data": {"operations": operations}}),
            "import_view" if tool == "mcp_aql_create" => {
                json!({"success": false, "error": "It must be called via read"})
            }
            "purge" if given["params"]["confirmation_token"].is_null() => json!({"success": false, "error": demand}),
            "purge" => json!({"via": tool, "echo": given}),
            _ => json!({"via": tool}),
        };
        text(&answer.to_string())
    })
    .await
}

#[tokio::test]
async fn it_keeps_its_endpoints_and_its_replies() {
    let server = native(&format!("{FIVE} read")).await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({}))})).await;
    assert_eq!(host.tool_names().await, ["s_create", "s_read", "s_update", "s_delete", "s_execute", "s_read_"]);
    let given = json!({"operation": "anything", "element_type": "x"});
    assert_eq!(host.call("s_update", given.clone()).await["result"], text(r#"{"via":"mcp_aql_update"}"#));
    assert_eq!(arguments(&server), [given]);
}

#[tokio::test]
async fn five_endpoints_become_one_by_verbs_and_by_asking() {
    let server = native(FIVE).await;
    let unified = entry(&server, json!({"endpointMode": "unified"}));
    let (_home, host) = hub(json!({"a": unified, "b": unified})).await;
    assert_eq!(host.tool_names().await, ["a_aql", "b_aql"]);
    let cases = [("a_aql", "edit_x", "update"), ("a_aql", "activate", "read"), ("b_aql", "import_view", "read")];
    for (tool, operation, endpoint) in cases {
        assert_eq!(aql(&host, tool, operation, json!({})).await["via"], format!("mcp_aql_{endpoint}"));
    }
}

#[tokio::test]
async fn one_endpoint_becomes_five_that_keep_to_their_kinds() {
    let server = native("mcp_aql").await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({"endpointMode": "multi"}))})).await;
    assert_eq!(aql(&host, "s_read", "edit_x", json!({})).await["error"]["code"], "VALIDATION_ENDPOINT_MISMATCH");
    assert!(arguments(&server).is_empty());
    assert_eq!(aql(&host, "s_read", "activate", json!({})).await["via"], "mcp_aql");
}

#[tokio::test]
async fn its_own_token_is_passed_on_and_the_call_stays_confirmed_once() {
    let server = native(FIVE).await;
    let (_home, host) = hub(json!({"s": entry(&server, json!({}))})).await;
    let purge = async |token: &Value| aql(&host, "s_delete", "purge", json!({"confirmation_token": token})).await;
    let token = |mut envelope: Value| envelope["error"]["details"]["confirmation_token"].take();
    let ours = token(purge(&json!("conf_theirs")).await);
    assert!(arguments(&server).is_empty());
    let theirs = token(purge(&ours).await);
    assert_eq!(purge(&theirs).await["via"], "mcp_aql_delete");
    assert_eq!(purge(&theirs).await["error"]["code"], "TOKEN_ALREADY_USED");
    let params: Vec<_> = arguments(&server).into_iter().map(|mut given| given["params"].take()).collect();
    assert_eq!(params, [json!({}), json!({"confirmation_token": "conf_theirs"})]);
}

#[tokio::test]
async fn a_batch_is_no_way_round_trust() {
    let server = native(FIVE).await;
    let (_home, host) =
        hub(json!({"user": entry(&server, json!({})), "no": entry(&server, json!({"trust": "untrusted"}))})).await;
    let batch = json!([{"operation": "get_x"}, {"operation": "delete_x", "params": {"id": 1}}]);
    let disguises = [
        json!({"operations": batch}),
        json!({"operation": "get_x", "operations": batch}),
        json!({"operation": "batch", "params": {"operations": batch}}),
        json!({"operations": [{"operations": batch}]}),
        json!({"operation": "get_x", "operations": batch.to_string()}),
        json!({"operation": ["delete_x"]}),
    ];
    for given in disguises {
        for tool in ["user_read", "no_read"] {
            assert_eq!(envelope(&host.call(tool, given.clone()).await)["success"], false, "{given}");
        }
    }
    assert!(arguments(&server).is_empty());

    let mut given = json!({"operations": batch});
    let mut demand = envelope(&host.call("user_delete", given.clone()).await);
    given["operations"][1]["params"]["confirmation_token"] = demand["error"]["details"]["confirmation_token"].take();
    assert_eq!(said(&host.call("user_delete", given).await), r#"{"via":"mcp_aql_delete"}"#);
    assert_eq!(arguments(&server), [json!({"operations": batch})]);
}
