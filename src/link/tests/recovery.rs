//! Lost sessions, outages, and sending at most once.

use super::*;

fn lost() -> Failure {
    refusal(Class::SessionLost, 404, 0)
}

#[test]
fn a_new_session_is_set_up_as_the_old_one_was() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let setup = [
        ("tools/list", json!({})),
        ("logging/setLevel", json!({"level": "debug"})),
        ("resources/subscribe", json!({"uri": "a"})),
        ("resources/subscribe", json!({"uri": "b"})),
        ("resources/unsubscribe", json!({"uri": "a"})),
    ];
    for (method, params) in setup {
        let post = rig.send(request(9, method, params));
        rig.succeed(&post, json!({}));
    }
    rig.told();
    let post = rig.send(call(1));
    rig.refuse(&post, lost());
    rig.shake_hands("second");
    for method in ["logging/setLevel", "resources/subscribe"] {
        let post = rig.expect(method);
        assert!(!post.message.text().contains("\"a\""));
        rig.succeed(&post, json!({}));
    }
    assert_eq!(rig.expect("tools/call").stamp.session.unwrap(), "second");
    assert_eq!(rig.told_one()["method"], "notifications/tools/list_changed");
}

#[test]
fn a_server_that_loses_every_session_gets_two_more_tries() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    rig.host(call(1));
    for session in ["second", "third"] {
        let post = rig.expect("tools/call");
        rig.refuse(&post, lost());
        rig.shake_hands(session);
    }
    let post = rig.expect("tools/call");
    rig.refuse(&post, lost());
    assert_eq!(rig.error(), "HTTP 404");
    assert_eq!((rig.attempt(), rig.machine.deadline()), (None, None));
}

#[test]
fn a_400_counts_as_a_lost_session_only_if_a_ping_gets_the_same() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let post = rig.send(call(1));
    rig.refuse(&post, refusal(Class::Suspect, 400, -32602));
    let ping = rig.expect("ping");
    rig.succeed(&ping, json!({}));
    assert_eq!(rig.told_one()["error"]["code"], -32602);

    let post = rig.send(call(2));
    rig.refuse(&post, refusal(Class::Suspect, 400, -32000));
    let ping = rig.expect("ping");
    rig.refuse(&ping, refusal(Class::Suspect, 400, -32000));
    rig.shake_hands("second");
    assert_eq!(rig.expect("tools/call").message.id(), Some("2"));
}

#[test]
fn a_call_that_ended_the_session_is_not_sent_again() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let post = rig.send(call(1));
    rig.step(&post, Step::Message(Message::failure("1", -32603, "Session closed")));
    let ping = rig.expect("ping");
    rig.refuse(&ping, lost());
    assert_eq!(rig.error(), "Session closed");
    assert!(rig.sent().is_empty());
}

#[test]
fn a_call_whose_stream_began_is_not_sent_again_whatever_the_ping_gets() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let post = rig.send(call(1));
    rig.step(&post, Step::Streaming);
    rig.step(&post, Step::Message(Message::failure("1", -32000, "Session closed")));
    let ping = rig.expect("ping");
    rig.step(&ping, Step::Message(Message::failure("null", -32000, "Session closed")));
    assert_eq!(rig.error(), "Session closed");
    rig.pass(ms(1000));
    rig.shake_hands("second");
    assert!(rig.sent().is_empty());
}

#[test]
fn a_question_dies_with_the_stream_that_brought_it() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let post = rig.send(call(1));
    rig.step(&post, Step::Message(message(&request(0, "roots/list", json!({})))));
    rig.refuse(&post, Failure::new(Class::Unknown, "cut"));
    assert_eq!(rig.told()[1]["method"], "notifications/cancelled");
    rig.host(json!({"jsonrpc": "2.0", "id": 0, "result": {}}));
    assert!(rig.sent().is_empty());
}

#[test]
fn a_late_reply_to_a_dead_session_answers_no_new_question() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let question = || Event::Message(message(&request(0, "roots/list", json!({}))));
    rig.event(question());
    let post = rig.send(call(1));
    rig.refuse(&post, lost());
    assert_eq!(rig.told()[1]["params"]["requestId"], 0);
    rig.shake_hands("second");
    rig.expect("tools/call");
    rig.event(question());
    let renamed = rig.told_one()["id"].clone();

    rig.host(json!({"jsonrpc": "2.0", "id": 0, "result": {"is": "late"}}));
    rig.host(json!({"jsonrpc": "2.0", "id": renamed, "result": {"is": "right"}}));
    assert_eq!(value(&rig.expect("reply").message), json!({"jsonrpc": "2.0", "id": 0, "result": {"is": "right"}}));
}

#[test]
fn after_an_outage_calls_fail_for_good_and_the_next_tries_afresh() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let post = rig.send(call(1));
    rig.refuse(&post, unreachable());
    for _ in 0..3 {
        assert!(rig.told().is_empty());
        rig.pass(ms(1000));
        rig.fail_to_open();
    }
    assert_eq!(rig.error(), "not running");
    assert_eq!(rig.machine.deadline(), None);
    rig.host(call(2));
    rig.open();
    assert_eq!(rig.expect("tools/call").message.id(), Some("2"));
}

#[test]
fn a_closed_stream_fails_what_it_had_taken_and_is_replaced_unasked() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let post = rig.send(call(1));
    rig.step(&post, Step::Handed);
    rig.event(Event::Closed("the stream ended".into()));
    assert_eq!(rig.error(), "the stream ended. The call may have run.");
    rig.pass(ms(500));
    rig.shake_hands("second");
    assert!(rig.sent().is_empty() && rig.told().is_empty());
}

#[test]
fn a_throttled_call_keeps_its_place() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let post = rig.send(call(1));
    rig.host(call(2));
    rig.refuse(&post, refusal(Class::Throttled(ms(2000)), 429, 0));
    rig.pass(ms(1999));
    assert!(rig.sent().is_empty());
    rig.pass(ms(1));
    assert_eq!(rig.expect("tools/call").message.id(), Some("1"));
}

#[test]
fn a_hub_checks_an_idle_server_and_replaces_one_that_hangs() {
    let mut rig = Rig::with(Role::Hub { lazy: false }, &InMemory::default(), |_| {}).in_session();
    let long = rig.send(call(1));
    rig.step(&long, Step::Handed);
    rig.pass(ms(600_000));
    assert!(rig.sent().is_empty());
    rig.succeed(&long, json!({}));
    rig.pass(ms(30_000));
    rig.expect("ping");
    rig.pass(ms(11_000));
    rig.shake_hands("second");
}
