use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use super::world::{World, assert_fails, echo, fields, logged, served, visit};
use crate::support::{Host, call, free_port, hello, said};

#[tokio::test]
async fn signs_in_once_and_keeps_the_secrets_private() {
    let world = World::new().await;
    let mut host = world.signed_in(&["--log-level", "trace", "-H", "X-Team: blue"]).await;
    let tab = world.tab(0).await;
    assert_eq!((&*tab["scope"], &*tab["code_challenge_method"]), ("read", "S256"));
    assert_eq!(tab["resource"], world.server.at(""));
    host.end_input();
    host.exit().await;
    assert!(host.stderr().contains(&tab["state"]) && !host.stderr().contains("secret-"), "{}", host.stderr());
    assert!(world.issuer.log().iter().all(|got| got.header("x-team").is_none()));
    assert_eq!(world.home.path(&world.record()).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let asked = world.issuer.log().len();
    served(&world.bridge(&[])).await;
    assert_eq!((world.tabs().len(), world.issuer.log().len()), (1, asked));
}

#[tokio::test]
async fn signs_in_on_http_with_sse() {
    let world = World::new().await;
    let host = world.bridge(&["--url", &world.server.at("/sse")]);
    world.approve(0).await;
    served(&host).await;
    world.state().access_tokens.clear();
    assert_eq!(echo(&host).await, "OK");
}

#[tokio::test]
async fn an_authorization_header_of_the_user_turns_it_off() {
    let world = World::new().await;
    assert_fails(&world.bridge(&["-H", "Authorization: Bearer own"]).reply(0).await, "401");
    assert!(world.issuer.log().is_empty() && !world.home.path("state").exists());
}

#[tokio::test]
async fn two_entry_names_are_two_accounts() {
    let world = World::new().await;
    world.signed_in(&["--name", "work"]).await;
    world.signed_in(&["--name", "home"]).await;
    served(&world.bridge(&["--name", "work"])).await;
    let tokens: Vec<_> = world.server.calls("echo").iter().map(|got| got.headers["authorization"].clone()).collect();
    assert!(tokens[0] != tokens[1] && tokens[0] == tokens[2]);
}

#[tokio::test]
async fn the_callback_outlives_stray_requests_and_a_wrong_state() {
    let world = World::new().await;
    let port = free_port();
    let host = world.bridge(&["--callback-port", &port.to_string()]);
    let redirect = world.redirect(0).await;
    let _silent = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    assert!(visit(&format!("http://127.0.0.1:{port}/favicon.ico")).await.starts_with("HTTP/1.1 404"));
    assert!(visit(&format!("{redirect}x")).await.starts_with("HTTP/1.1 400"));
    assert!(visit(redirect.split_once("&state").unwrap().0).await.starts_with("HTTP/1.1 400"));
    assert!(world.requests("/token").is_empty());
    world.approve(0).await;
    served(&host).await;
}

#[tokio::test]
async fn registers_again_only_if_the_registered_port_is_taken() {
    let world = World::new().await;
    let port = free_port();
    world.signed_in(&["--callback-port", &port.to_string()]).await;
    world.signed_in(&["--scope", "more"]).await;
    let _taken = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    world.signed_in(&["--scope", "other"]).await;
    let tabs = world.tabs();
    assert_eq!((&tabs[0]["client_id"], &tabs[0]["redirect_uri"]), (&tabs[1]["client_id"], &tabs[1]["redirect_uri"]));
    assert_ne!(Url::parse(&tabs[2]["redirect_uri"]).unwrap().port(), Some(port));
    assert_eq!(world.requests("/register")[1].message["redirect_uris"], json!([tabs[2]["redirect_uri"]]));
}

#[tokio::test]
async fn steps_up_to_the_union_of_scopes_twice_at_most() {
    let world = World::new().await;
    let host = world.signed_in(&["--scope", "own"]).await;
    host.send(call(1, "echo", json!({"scopes": "write"})));
    world.approve(1).await;
    assert_eq!(said(&host.reply(1).await), "OK");

    host.send(call(2, "echo", json!({"scopes": "x1 x2 x3"})));
    world.approve(2).await;
    world.approve(3).await;
    assert_fails(&host.reply(2).await, "insufficient_scope 'x3'");
    let scopes: Vec<_> = world.tabs().iter().map(|tab| tab["scope"].clone()).collect();
    assert_eq!(scopes, ["own", "own write", "own write x1", "own write x1 x2"]);
    assert_eq!(echo(&host).await, "OK");
}

#[tokio::test]
async fn client_credentials_need_no_person_and_their_secret_is_not_stored() {
    let world = World::new().await;
    let args = ["--client-credentials", "--client-id", "robot", "--client-secret", "${SECRET}"];
    let host = Host::start(world.command(&["--url"], &args).env("SECRET", "hush"));
    host.send(hello(json!({})));
    served(&host).await;
    world.state().access_tokens.clear();
    assert_eq!(echo(&host).await, "OK");
    let requests = world.requests("/token");
    let basic = format!("Basic {}", BASE64_STANDARD.encode("robot:hush"));
    assert!(
        requests.iter().all(|got| got.header("authorization") == Some(&basic) && fields(&got.body)["scope"] == "read")
    );
    assert_eq!((requests.len(), world.tabs().len()), (2, 0));
    assert!(!world.home.read(&world.record()).contains("hush"));
}

#[tokio::test]
async fn the_device_flow_shows_a_code_and_polls() {
    let world = World::new().await;
    world.state().token_errors = vec![(400, json!({"error": "authorization_pending"}))];
    let host = world.bridge(&["--device-code"]);
    logged(&host, "/enter on any device, with the code WXYZ-1234").await;
    served(&host).await;
    assert_eq!((world.requests("/token").len(), world.tabs().len()), (2, 0));
}
