use serde_json::{Value, json};

use super::{entry, hub};
use crate::support::{Host, Server, failure, notification, reply, success};

/// Lists `doc://same`, has a template of its own, links to `doc://linked`, and alone has `hidden://<label>`.
async fn library(label: &'static str) -> Server {
    Server::scripted(move |exchange, _| {
        let uri = exchange.message["params"]["uri"].as_str().unwrap_or_default();
        let result = match exchange.method() {
            "resources/list" => json!({"resources": [{"uri": "doc://same", "name": label}]}),
            "resources/templates/list" => {
                json!({"resourceTemplates": [{"uriTemplate": format!("doc://{label}/{{n}}")}]})
            }
            "tools/call" => json!({"content": [{"type": "resource_link", "uri": "doc://linked"}]}),
            "resources/read" if uri.starts_with("doc:") || uri == format!("hidden://{label}") => {
                json!({"contents": [{"uri": uri, "text": label}]})
            }
            "resources/read" => return Some(reply(200, failure(exchange.id(), -32002, label))),
            _ => return None,
        };
        Some(reply(200, success(exchange.id(), result)))
    })
    .await
}

async fn read(host: &Host, uri: impl Into<Value>) -> Value {
    host.ask("resources/read", json!({"uri": uri.into()})).await["result"]["contents"][0].take()
}

#[tokio::test]
async fn a_uri_that_is_not_listed_finds_its_server() {
    let (a, b) = (library("a").await, library("b").await);
    let (_home, host) = hub(json!({"a": entry(&a, json!({})), "b": entry(&b, json!({}))})).await;
    host.call("b_echo", json!({})).await;
    assert_eq!(read(&host, "doc://linked").await["text"], "b");
    assert_eq!(read(&host, "doc://b/7").await["text"], "b");
    assert!(a.seen("resources/read").is_empty());
    assert_eq!(read(&host, "hidden://b").await["text"], "b");
    assert_eq!(host.ask("resources/read", json!({"uri": "hidden://c"})).await["error"]["code"], -32002);
}

#[tokio::test]
async fn a_uri_that_two_servers_list_can_be_read_and_watched_at_each() {
    let (a, b) = (library("a").await, library("b").await);
    let (_home, host) = hub(json!({"a": entry(&a, json!({})), "b": entry(&b, json!({}))})).await;
    let listed = host.ask("resources/list", json!({})).await["result"]["resources"].take();
    let alias = "mind-elixir-mcp://b/doc://same";
    assert_eq!(listed, json!([{"uri": "doc://same", "name": "a"}, {"uri": alias, "name": "b"}]));
    assert_eq!(read(&host, alias).await, json!({"uri": alias, "text": "b"}));
    assert_eq!(read(&host, "doc://same").await["text"], "a");

    host.ask("resources/subscribe", json!({"uri": alias})).await;
    assert_eq!(b.seen("resources/subscribe")[0].message["params"]["uri"], "doc://same");
    b.push(notification("notifications/resources/updated", json!({"uri": "doc://same"}))).await;
    assert_eq!(host.heard("notifications/resources/updated").await["params"]["uri"], alias);
}
