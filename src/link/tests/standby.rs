//! Answering for a server that is away.

use super::*;

fn list(id: u64) -> Value {
    request(id, "tools/list", json!({}))
}

fn tools(name: &str) -> Value {
    json!({"tools": [{"name": name}]})
}

/// A memory of a server with the tool `old`.
fn remembered() -> InMemory {
    let memory = InMemory::default();
    let mut rig = Rig::with(Role::Bridge, &memory, |settings| settings.wait = true).in_session();
    let post = rig.send(list(1));
    rig.succeed(&post, tools("old"));
    memory
}

/// The host has made its handshake and listed, all from memory.
fn served_from_memory(mut rig: Rig) -> Rig {
    let greeting = rig.told_one()["result"].clone();
    assert_eq!(
        (&greeting["serverInfo"]["name"], &greeting["capabilities"]["tools"]["listChanged"]),
        (&json!("real"), &json!(true))
    );
    rig.host(notice("initialized", json!({})));
    rig.host(list(1));
    assert_eq!(rig.told_one()["result"], tools("old"));
    rig
}

#[test]
fn wait_announces_a_change_only_if_the_lists_differ() {
    for (name, changes) in [("old", 0), ("new", 1)] {
        let mut rig = Rig::with(Role::Bridge, &remembered(), |settings| settings.wait = true);
        rig.host(hello());
        rig.fail_to_open();
        let mut rig = served_from_memory(rig);
        for _ in 0..100 {
            rig.pass(ms(1000));
            rig.fail_to_open();
        }
        rig.pass(ms(1000));
        rig.shake_hands("first");
        let post = rig.expect("tools/list");
        rig.succeed(&post, tools(name));
        assert_eq!(rig.told().len(), changes);
    }
}

#[test]
fn wait_lists_again_after_a_later_outage() {
    let mut rig = Rig::with(Role::Bridge, &remembered(), |settings| settings.wait = true).in_session();
    let post = rig.send(list(1));
    rig.succeed(&post, tools("old"));
    let post = rig.send(call(2));
    rig.refuse(&post, unreachable());
    rig.host(cancel(2));
    rig.told();
    rig.pass(ms(1000));
    rig.open();
    let post = rig.sent().pop().unwrap();
    rig.succeed(&post, tools("new"));
    assert_eq!(rig.told_one()["method"], "notifications/tools/list_changed");
}

#[test]
fn wait_does_not_hide_a_refusal() {
    let mut rig = Rig::bridge(|settings| settings.wait = true);
    rig.open();
    let post = rig.send(hello());
    rig.refuse(&post, refusal(Class::Refused, 403, 0));
    assert_eq!(rig.error(), "HTTP 403");
}

#[test]
fn a_lazy_server_starts_only_for_a_call() {
    let mut rig = Rig::with(Role::Hub { lazy: true }, &remembered(), |_| {});
    rig.host(hello());
    let mut rig = served_from_memory(rig);
    rig.host(request(2, "logging/setLevel", json!({"level": "info"})));
    assert_eq!((rig.attempt(), rig.machine.deadline()), (None, None));
    rig.host(call(3));
    rig.shake_hands("first");
    rig.expect("logging/setLevel");
}

#[test]
fn a_slow_starter_is_answered_for_after_five_seconds_and_tried_again_if_it_fails() {
    let mut rig = Rig::with(Role::Hub { lazy: false }, &remembered(), |_| {});
    rig.open();
    let slow = rig.send(hello());
    rig.pass(ms(4999));
    assert!(rig.told().is_empty());
    rig.pass(ms(1));
    let mut rig = served_from_memory(rig);
    rig.refuse(&slow, Failure::new(Class::Unknown, "cut"));
    rig.pass(ms(1000));
    rig.shake_hands("first");
    assert!(rig.told().is_empty());
}

#[test]
fn a_long_sign_in_gets_the_handshake_answered_and_calls_failed_after_twenty_seconds() {
    let mut rig = Rig::with(Role::Bridge, &remembered(), |_| {});
    rig.open();
    let post = rig.send(hello());
    rig.refuse(&post, refusal(Class::Unauthorized, 401, 0));
    assert_eq!(rig.attempt(), Some(true));
    rig.event(Event::SigningIn("open this page".into()));
    rig.pass(ms(20_000));
    let mut rig = served_from_memory(rig);
    rig.host(call(2));
    rig.pass(ms(19_999));
    assert!(rig.told().is_empty());
    rig.pass(ms(1));
    assert_eq!(rig.error(), "open this page");

    rig.machine.commands.push(Command::Open { attended: true });
    rig.shake_hands("first");
    let post = rig.expect("tools/list");
    rig.succeed(&post, tools("new"));
    assert_eq!(rig.told_one()["method"], "notifications/tools/list_changed");
    assert!(rig.sent().is_empty());
}

#[test]
fn a_background_reconnect_is_unattended_until_a_call_comes() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    rig.event(Event::Closed("gone".into()));
    rig.pass(ms(1000));
    assert_eq!(rig.attempt(), Some(false));
    rig.host(call(1));
    rig.event(Event::OpenFailed(Failure::new(Class::NeedsPerson, "sign in")));
    assert_eq!((rig.attempt(), rig.told().len()), (Some(true), 0));
}
