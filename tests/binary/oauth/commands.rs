use serde_json::json;

use super::world::{World, echo, logged, served};
use crate::support::{Home, Host, Ran, Server, hello, notification};

#[tokio::test]
async fn login_serves_later_bridges_until_logout() {
    let world = World::new().await;
    let mut login = world.login(&[]);
    login.end_input();
    world.approve(0).await;
    assert_eq!(login.exit().await, Some(0));
    served(&world.bridge(&[])).await;

    let logout = ["logout", &world.server.url()];
    assert!(world.home.run(&logout).await.ok().starts_with("Signed out"));
    assert!(world.home.run(&logout).await.ok().starts_with("Not signed in"));
    assert_eq!(world.home.read(&world.record()), "");
    world.signed_in(&[]).await;
}

#[tokio::test]
async fn login_takes_a_pasted_address_and_refuses_that_of_another_sign_in() {
    let world = World::new().await;
    let mut login = world.login(&[]);
    let redirect = world.redirect(0).await;
    login.send(format!("{redirect}x"));
    logged(&login, "not that of this sign-in").await;
    assert!(world.requests("/token").is_empty());
    login.write(format!("\u{feff}  \"{redirect}\" \r\n"));
    login.end_input();
    assert_eq!(login.exit().await, Some(0), "{}", login.stderr());
    served(&world.bridge(&[])).await;
}

#[tokio::test]
async fn login_finishes_the_sign_in_that_a_bridge_holds() {
    let world = World::new().await;
    let host = world.bridge(&[]);
    let redirect = world.redirect(0).await;
    let mut login = world.login(&[]);
    logged(&login, &world.tab(0).await["state"]).await;
    login.send(redirect);
    assert_eq!(login.exit().await, Some(0), "{}", login.stderr());
    served(&host).await;
}

#[tokio::test]
async fn login_opens_the_page_that_a_bridge_could_not() {
    let world = World::new().await;
    let host = Host::start(world.command(&["--url"], &[]).env("BROWSER", "true"));
    host.send(hello(json!({})));
    logged(&host, "To sign in").await;
    let mut login = world.login(&[]);
    world.approve(0).await;
    assert_eq!(login.exit().await, Some(0), "{}", login.stderr());
    served(&host).await;
    assert_eq!((world.tabs().len(), world.requests("/register").len()), (1, 1));
}

#[tokio::test]
async fn a_device_code_frees_a_bridge_that_waits_for_a_browser() {
    let world = World::new().await;
    let host = world.bridge(&[]);
    world.tab(0).await;
    Ran::from(&mut world.command(&["login"], &["--device-code"])).await.ok();
    served(&host).await;
}

#[tokio::test]
async fn a_background_reconnect_opens_no_browser_and_picks_up_a_login() {
    let world = World::new().await;
    world.server.stop().await;
    let host = world.bridge(&["--wait"]);
    host.reply(0).await;
    host.send(notification("notifications/initialized", json!({})));
    assert!(host.tool_names().await.is_empty());
    world.server.start().await;
    logged(&host, "to sign in, run").await;
    Ran::from(&mut world.command(&["login"], &["--device-code"])).await.ok();
    host.heard("notifications/tools/list_changed").await;
    assert_eq!((echo(&host).await.as_str(), world.tabs().len()), ("OK", 0));
}

#[tokio::test]
async fn login_and_logout_take_the_name_of_an_entry() {
    let world = World::new().await;
    world.home.write("servers.json", json!({"mcpServers": {"notes": {"url": world.server.url()}}}).to_string());
    let mut login =
        Host::start(world.home.command(&["login", "notes", "--config", "servers.json"]).env("BROWSER", "sh browser"));
    world.approve(0).await;
    assert_eq!(login.exit().await, Some(0));
    served(&world.bridge(&["--name", "notes"])).await;
    assert_eq!(world.home.run(&["logout", "notes", "--config", "servers.json"]).await.ok(), "Signed out of notes.\n");
}

#[tokio::test]
async fn the_command_in_our_messages_uses_the_options_of_the_entry() {
    let world = World::new().await;
    let entry = json!({"url": world.server.url(), "clientId": "own"});
    world.home.write("servers.json", json!({"mcpServers": {"notes": entry}}).to_string());
    let _login = world.login(&["--name", "notes", "--config", "servers.json"]);
    assert_eq!(world.tab(0).await["client_id"], "own");
}

#[tokio::test]
async fn login_says_so_if_the_server_is_open() {
    let (home, server) = (Home::new(), Server::plain().await);
    assert!(home.run(&["login", &server.url()]).await.ok().contains("asks for no sign-in"));
}
