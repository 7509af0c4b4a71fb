use futures_util::future::join_all;
use serde_json::json;

use super::world::{World, assert_fails, due, echo, logged, served, visit};
use crate::support::{Host, Ran};

/// Bridges that all wait for the same sign-in.
async fn waiting(world: &World, count: usize) -> Vec<Host> {
    let hosts: Vec<_> = (0..count).map(|_| world.bridge(&[])).collect();
    let state = world.tab(0).await["state"].clone();
    join_all(hosts.iter().map(|host| logged(host, &state))).await;
    hosts
}

#[tokio::test]
async fn eight_processes_open_one_tab_and_survive_expiry_with_rotating_refresh_tokens() {
    let world = World::new().await;
    world.state().next_lifetime = Some(json!(1));
    let hosts = waiting(&world, 8).await;
    world.approve(0).await;
    join_all(hosts.iter().map(served)).await;
    due().await;
    assert_eq!(join_all(hosts.iter().map(echo)).await, ["OK"; 8]);
    assert_eq!(world.grants("refresh_token").len(), 1);

    world.state().access_tokens.clear();
    assert_eq!(join_all(hosts.iter().map(echo)).await, ["OK"; 8]);
    assert_eq!((world.tabs().len(), world.requests("/register").len(), world.grants("refresh_token").len()), (1, 1, 2));
}

#[tokio::test]
async fn one_denial_answers_for_all_who_wait() {
    let world = World::new().await;
    let hosts = waiting(&world, 3).await;
    visit(&(world.redirect(0).await + "&error=access_denied")).await;
    for host in &hosts {
        assert_fails(&host.reply(0).await, "access_denied");
    }
    assert_eq!(world.tabs().len(), 1);
}

#[tokio::test]
async fn a_killed_holder_blocks_nobody() {
    let world = World::new().await;
    let mut holder = waiting(&world, 1).await.remove(0);
    let next = waiting(&world, 1).await.remove(0);
    holder.child.kill().await.unwrap();
    world.approve(1).await;
    served(&next).await;
}

#[tokio::test]
async fn a_kill_during_a_write_leaves_the_old_tokens() {
    let world = World::new().await;
    let args = ["--client-credentials", "--client-id", "robot", "--client-secret", "hush"];
    Ran::from(&mut world.command(&["login"], &args)).await.ok();
    let old = world.home.read(&world.record());

    // The system kills a process at the byte where its file outgrows the limit.
    world.state().token = json!({"access_token": "x".repeat(5000)});
    let login = world.command(&["login"], &args);
    let login = login.as_std();
    let mut limited = tokio::process::Command::new("sh");
    limited
        .args(["-c", r#"ulimit -c 0; ulimit -f 2; exec "$@""#, "sh"])
        .arg(login.get_program())
        .args(login.get_args());
    limited.env_clear().envs(login.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_eq!(Ran::from(limited.current_dir(world.home.root())).await.code, None);

    assert_eq!(world.home.read(&world.record()), old);
    served(&world.bridge(&args)).await;
    assert_eq!(world.requests("/token").len(), 2);
}
