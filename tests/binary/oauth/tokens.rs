use serde_json::json;

use super::world::{World, assert_fails, due, echo, served, visit};
use crate::support::{call, free_port, said};

#[tokio::test]
async fn refreshes_before_the_server_can_refuse() {
    let world = World::new().await;
    world.state().next_lifetime = Some(json!("1"));
    let host = world.signed_in(&[]).await;
    due().await;
    assert_eq!(echo(&host).await, "OK");
    assert_eq!(world.server.calls("echo").len(), 2);
    assert_eq!(world.grants("refresh_token")[0]["resource"], world.server.at(""));
}

#[tokio::test]
async fn calls_that_meet_a_stale_token_together_share_one_refresh() {
    let world = World::new().await;
    let host = world.signed_in(&[]).await;
    world.state().access_tokens.clear();
    (1..=10).for_each(|id| host.send(call(id, "echo", json!({}))));
    for id in 1..=10 {
        assert_eq!(said(&host.reply(id).await), "OK");
    }
    assert_eq!(world.grants("refresh_token").len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_bridge_that_is_stopped_during_a_refresh_stores_the_new_token_first() {
    let world = World::new().await;
    let mut host = world.signed_in(&[]).await;
    let (open, gate) = tokio::sync::oneshot::channel();
    world.state().access_tokens.clear();
    world.state().gate = Some(gate);
    host.send(call(1, "echo", json!({})));
    crate::support::until("refresh", || world.grants("refresh_token").pop()).await;
    host.terminate();
    host.reply(1).await;
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    open.send(()).expect("it still waits for the answer");
    host.exit().await;
    served(&world.bridge(&[])).await;
    assert_eq!(world.grants("refresh_token").len(), 1);
}

#[tokio::test]
async fn an_outage_or_a_reply_without_a_refresh_token_loses_nothing() {
    let world = World::new().await;
    let host = world.signed_in(&[]).await;
    world.state().access_tokens.clear();
    world.state().token_errors = vec![(503, json!({"error": "invalid_grant"}))];
    assert_fails(&host.call("echo", json!({})).await, "503");
    world.issuer.stop().await;
    assert_fails(&host.call("echo", json!({})).await, "cannot reach");
    world.issuer.start().await;
    world.state().token = json!({"refresh_token": null});
    for _ in 0..2 {
        assert_eq!(echo(&host).await, "OK");
        world.state().access_tokens.clear();
    }
    assert_eq!(world.tabs().len(), 1);
}

#[tokio::test]
async fn invalid_grant_signs_in_again_and_invalid_client_registers_again() {
    let world = World::new().await;
    let host = world.signed_in(&["--callback-port", &free_port().to_string()]).await;
    for (tab, errors) in [(1, vec![]), (2, vec![(401, json!({"error": "invalid_client"}))])] {
        world.state().access_tokens.clear();
        world.state().refresh_tokens.clear();
        world.state().token_errors = errors;
        host.send(call(tab, "echo", json!({})));
        world.approve(tab).await;
        assert_eq!(said(&host.reply(tab).await), "OK");
        assert_eq!(world.requests("/register").len(), tab);
    }
    assert!(host.stderr().contains("invalid_grant") && !host.stderr().contains("secret-"), "{}", host.stderr());
}

#[tokio::test]
async fn a_refresh_that_is_refused_in_the_issuers_own_words_signs_in_again() {
    let world = World::new().await;
    let host = world.signed_in(&[]).await;
    for (tab, refusal) in [(1, (400, json!({"detail": "expired"}))), (2, (401, json!("Unauthorized")))] {
        world.state().access_tokens.clear();
        world.state().token_errors = vec![refusal];
        host.send(call(tab, "echo", json!({})));
        world.approve(tab).await;
        assert_eq!(said(&host.reply(tab).await), "OK");
    }
}

#[tokio::test]
async fn a_registration_needs_only_its_id_and_secret_in_standard_form() {
    let world = World::new().await;
    world.state().registration = json!({
        "client_secret": "hush", "client_secret_expires_at": "0", "scope": ["read"], "token_endpoint_auth_method": "",
    });
    world.signed_in(&[]).await;
    assert!(world.requests("/token")[0].header("authorization").unwrap().starts_with("Basic "));
}

#[tokio::test]
async fn a_forgotten_registration_is_made_afresh_once() {
    let world = World::new().await;
    world.signed_in(&[]).await;
    world.state().token_errors = vec![(401, json!({"error": "invalid_client"})); 3];
    let host = world.bridge(&["--scope", "more"]);
    visit(&world.redirect(1).await).await;
    visit(&world.redirect(2).await).await;
    assert_fails(&host.reply(0).await, "invalid_client");
    assert_ne!(world.tabs()[1]["client_id"], world.tabs()[2]["client_id"]);
}

#[tokio::test]
async fn a_call_with_a_token_touches_no_file() {
    let world = World::new().await;
    let host = world.signed_in(&[]).await;
    // Whatever looked for a file there would now fail.
    std::fs::remove_dir_all(world.home.path("state")).unwrap();
    world.home.write("state", "");
    assert_eq!(echo(&host).await, "OK");
    assert_eq!(world.server.calls("echo").len(), 2);
}

#[tokio::test]
async fn the_first_format_opens_a_damaged_file_is_replaced_and_a_later_one_is_left() {
    let world = World::new().await;
    // Where a record lives is part of its format.
    let folder = mind_elixir_mcp::state::digest([world.server.url().as_str(), ""]);
    let path = format!("state/oauth/{folder}/account.json");
    let first = r#"{
      "version": 1,
      "server": "SERVER/mcp",
      "grants": [{
        "issuer": "ISSUER", "token_endpoint": "ISSUER/token", "resource": "SERVER",
        "client": {"id": "old", "secret": "hush", "method": "client_secret_post"},
        "client_credentials": false, "scopes": "read write", "stepped_up": false, "signed_in_at": 1700000000000,
        "tokens": {"access": "a", "refresh": "r", "renew_at": 1700003540000, "expires_at": 1700003600000}
      }],
      "registrations": [{
        "issuer": "ISSUER", "client": {"id": "old", "secret": "hush", "method": "client_secret_post"},
        "port": 40000, "scopes": null, "expires_at": null
      }],
      "bindings": [{"client_digest": "00112233445566778899aabbccddeeff", "issuer": "ISSUER"}]
    }"#;
    world.home.write(&path, first.replace("SERVER", &world.server.at("")).replace("ISSUER", &world.issuer.at("")));
    world.state().refresh_tokens.insert("r".into(), String::new());
    served(&world.bridge(&[])).await;
    assert_eq!(world.grants("refresh_token")[0]["client_secret"], "hush");

    world.home.write(&path, &first[..100]);
    world.signed_in(&[]).await;

    world.home.write(&path, r#"{"version": 2}"#);
    assert_fails(&world.bridge(&[]).reply(0).await, "a later release");
    assert_eq!(world.home.read(&path), r#"{"version": 2}"#);
}
