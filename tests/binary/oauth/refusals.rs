use serde_json::json;

use super::world::{World, assert_fails, served, visit};
use crate::support::{Home, Host, Server, failure, hello, reply};

#[tokio::test]
async fn metadata_that_does_not_hold_opens_no_browser() {
    let world = World::new().await;
    let elsewhere = world.issuer.at("/other");
    for (resource, metadata, cause) in [
        (json!({"resource": elsewhere}), json!({}), "another resource"),
        (json!({"resource": world.server.at("/mc")}), json!({}), "another resource"),
        (json!({"authorization_servers": []}), json!({}), "no authorization server"),
        (json!({}), json!({"issuer": elsewhere}), "another issuer"),
        (json!({}), json!({"code_challenge_methods_supported": ["plain"]}), "PKCE"),
        (json!({}), json!({"code_challenge_methods_supported": null}), "PKCE"),
        (json!({}), json!({"authorization_endpoint": "file:///page"}), "not an http or https URL"),
        (json!({}), json!({"registration_endpoint": null}), "--client-id"),
        (json!({}), json!({"padding": " ".repeat(2 << 20)}), "more than 1 MiB"),
    ] {
        world.state().resource = resource;
        world.state().metadata = metadata;
        assert_fails(&world.bridge(&[]).reply(0).await, cause);
    }
    assert!(world.tabs().is_empty() && world.requests("/register").is_empty());
}

#[tokio::test]
async fn a_remote_server_cannot_point_at_loopback() {
    let (home, issuer) = (Home::new(), Server::plain().await);
    let metadata = json!({"resource": "http://remote.test", "authorization_servers": [issuer.at("")]});
    let proxy = Server::scripted(move |got, _| {
        Some(if got.uri.path() == "/mcp" { reply(401, "") } else { reply(200, &metadata) })
    });
    let proxy = proxy.await;
    let host = Host::start(home.command(&["--url", "http://remote.test/mcp"]).env("HTTP_PROXY", proxy.at("")));
    host.send(hello(json!({})));
    assert_fails(&host.reply(0).await, "loopback");
    assert!(issuer.log().is_empty());
}

#[tokio::test]
async fn a_code_from_another_issuer_is_never_redeemed() {
    let world = World::new().await;
    world.state().metadata = json!({"authorization_response_iss_parameter_supported": true});
    let slashed = format!("&iss={}/", world.issuer.at(""));
    for (tab, extra) in ["", &slashed, "&iss=other&error=forged"].into_iter().enumerate() {
        let host = world.bridge(&[]);
        let page = visit(&(world.redirect(tab).await + extra)).await;
        let answer = host.reply(0).await;
        assert_fails(&answer, "issuer");
        assert!(!format!("{page}{answer}").contains("forged"));
    }
    assert!(world.requests("/token").is_empty());
}

#[tokio::test]
async fn a_denial_is_shown_as_text() {
    let world = World::new().await;
    let host = world.bridge(&[]);
    let page = visit(&(world.redirect(0).await + "&error=access_denied&error_description=%3Cb%3Eno")).await;
    assert!(page.contains("access_denied (&lt;b&gt;no)"), "{page}");
    assert_fails(&host.reply(0).await, "access_denied");
}

#[tokio::test]
async fn a_401_with_no_oauth_behind_it_is_named() {
    let (home, server) = (Home::new(), Server::scripted(|_, _| Some(reply(401, ""))).await);
    let host = home.host(&["--url", &server.url()]);
    host.send(hello(json!({})));
    assert_fails(&host.reply(0).await, &format!("{} answered HTTP 401", server.url()));
}

#[tokio::test]
async fn a_server_with_no_oauth_keeps_its_own_error() {
    let server = Server::scripted(|got, _| Some(reply(401, failure(got.id(), -32001, "Bad key")))).await;
    let home = Home::new();
    let host = home.host(&["--url", &server.url()]);
    host.send(hello(json!({})));
    assert_eq!(host.reply(0).await["error"], json!({"code": -32001, "message": "Bad key"}));
}

#[tokio::test]
async fn a_server_that_refuses_every_token_costs_one_tab_and_one_refresh() {
    let world = World::new().await;
    world.state().refuses_all = true;
    let host = world.bridge(&[]);
    world.approve(0).await;
    assert_fails(&host.reply(0).await, "refuses even a fresh token");
    assert_eq!((world.tabs().len(), world.grants("refresh_token").len()), (1, 1));
}

#[tokio::test]
async fn a_client_secret_stays_with_its_first_issuer_until_logout() {
    let (world, other) = (World::new().await, World::new().await);
    let args = ["--client-credentials", "--client-id", "robot", "--client-secret", "hush"];
    served(&world.bridge(&args)).await;
    world.state().resource = json!({"authorization_servers": [other.issuer.at("")]});
    assert_fails(&world.bridge(&args).reply(0).await, "belongs to the issuer");
    let other_server = other.server.url();
    let at_other_server = [&args[..], &["--url", &other_server]].concat();
    assert_fails(&world.bridge(&at_other_server).reply(0).await, "belongs to the issuer");
    assert!(other.requests("/token").is_empty());

    world.home.run(&["logout", &world.server.url()]).await.ok();
    served(&world.bridge(&at_other_server)).await;
}
