use std::collections::HashSet;
use std::sync::Arc;

use super::*;

/// A server that serves at `path` what it would serve at `real`.
async fn moved(path: &'static str, real: &'static str) -> Server {
    Server::scripted(move |exchange, server| {
        (exchange.uri.path() == path)
            .then(|| server.respond(&Exchange { uri: real.parse().unwrap(), ..exchange.clone() }))
    })
    .await
}

#[tokio::test]
async fn either_transport_is_found_at_either_kind_of_path() {
    for (path, real) in [("/mcp", "/mcp"), ("/sse", "/sse"), ("/api", "/mcp"), ("/x/mcp/", "/sse")] {
        let (home, server) = (Home::new(), moved(path, real).await);
        let host = home.host(&["--url", &server.at(path)]);
        assert!(host.ask("server/discover", json!({})).await["error"].is_object());
        host.handshake(json!({})).await;
        assert_echoes(&host).await;
    }
}

#[tokio::test]
async fn a_get_with_no_endpoint_event_gives_way_to_streamable_http() {
    let server = Server::scripted(|exchange, server| match exchange.session() {
        None if exchange.verb == "GET" => Some(held(": hello\n\n".to_owned())),
        _ => Some(server.respond(&Exchange { uri: "/mcp".parse().unwrap(), ..exchange.clone() })),
    });
    assert_echoes(&connected(&Home::new(), &server.await.at("/api"), &[]).await).await;
}

#[tokio::test]
async fn if_both_transports_fail_the_first_guess_is_reported() {
    let server = Server::scripted(|exchange, _| Some(reply(if exchange.verb == "GET" { 405 } else { 404 }, ""))).await;
    for (path, status) in [("/mcp", "404"), ("/sse", "405")] {
        let home = Home::new();
        let mut host = home.host(&["--url", &server.at(path)]);
        host.send(hello(json!({})));
        assert_eq!(host.exit().await, Some(1));
        assert_our_error(&host.replies(0)[0], &format!("{} answered HTTP {status}", server.at(path)));
    }
}

#[tokio::test]
async fn nothing_is_sent_to_another_origin() {
    let (home, other) = (Home::new(), Server::plain().await);
    let target = other.url();
    let redirect = odd_reply(&[], move |_| with_header("location", &format!("{target}?key=secret"), reply(307, "")));
    assert_our_error(&redirect.await, &format!("{}?key=***", other.url()));

    let endpoint = format!("event: endpoint\ndata: {}\n\n", other.url());
    let server = Server::scripted(move |_, _| Some(held(endpoint.clone()))).await;
    let mut host = home.host(&["--url", &server.at("/sse")]);
    assert_eq!(host.exit().await, Some(1));
    assert!(host.stderr().contains("another origin") && other.log().is_empty());
}

#[tokio::test]
async fn a_redirect_within_the_origin_is_followed() {
    let server = Server::scripted(|exchange, _| {
        (exchange.uri == "/old/mcp").then(|| with_header("location", "/mcp", reply(308, "")))
    })
    .await;
    assert_echoes(&connected(&Home::new(), &server.at("/old/mcp"), &[]).await).await;
}

#[tokio::test]
async fn connections_are_reused() {
    let (home, server) = (Home::new(), Server::plain().await);
    let host = connected(&home, &server.url(), &[]).await;
    for _ in 0..20 {
        assert_echoes(&host).await;
    }
    assert!(server.calls("echo").iter().map(|call| call.peer).collect::<HashSet<_>>().len() < 5);
}

#[tokio::test]
async fn a_stream_left_open_after_its_reply_is_closed() {
    let open_streams = Arc::new(());
    let count = Arc::downgrade(&open_streams);
    let server = odd_server(move |exchange| {
        let ((sender, response), open) = (stream(), open_streams.clone());
        sender.send(event(Server::answer(exchange))).unwrap();
        tokio::spawn(async move { (sender.closed().await, drop(open)) });
        response
    });
    let (home, server) = (Home::new(), server.await);
    let host = connected(&home, &server.url(), &[]).await;
    for _ in 0..20 {
        assert_eq!(said(&host.call("odd", json!({})).await), "OK");
    }
    until("end of the streams", || (count.strong_count() == 1).then_some(())).await;
}
