//! Connecting, order, and time limits.

use super::*;

#[test]
fn it_gives_up_after_three_retries_a_second_apart() {
    let mut rig = Rig::bridge(|_| {});
    rig.fail_to_open();
    rig.host(hello());
    for _ in 0..3 {
        assert_eq!(rig.told(), [] as [Value; 0]);
        rig.pass(ms(999));
        assert_eq!(rig.attempt(), None);
        rig.pass(ms(1));
        rig.fail_to_open();
    }
    assert_eq!(rig.error(), "not running");
    assert!(matches!(rig.statuses.last(), Some(Status::GaveUp)));
}

#[test]
fn retries_follow_the_clock_when_a_refusal_is_slow() {
    let mut rig = Rig::bridge(|_| {});
    rig.pass(ms(500));
    rig.fail_to_open();
    rig.pass(ms(500));
    assert!(rig.attempt().is_some());
}

#[test]
fn nothing_overtakes_the_handshake_however_slow() {
    let mut rig = Rig::bridge(|_| {});
    [hello(), notice("initialized", json!({})), call(1)].into_iter().for_each(|message| rig.host(message));
    rig.open();
    let greeting = rig.expect("initialize");
    assert!(greeting.stamp.version.is_none());
    rig.step(&greeting, Step::Accepted(None));
    rig.pass(ms(20_000));
    assert!(rig.sent().is_empty());
    rig.succeed(&greeting, welcome());
    let confirmation = rig.expect("notifications/initialized");
    rig.step(&confirmation, Step::Written);
    rig.pass(ms(20_000));
    assert!(rig.sent().is_empty());
    rig.step(&confirmation, Step::Accepted(None));
    assert_eq!(rig.expect("tools/call").stamp.version.unwrap(), "2025-06-18");
}

#[test]
fn a_silent_handshake_ends_in_an_error() {
    let mut rig = Rig::bridge(|_| {});
    rig.open();
    rig.send(hello());
    rig.pass(ms(30_000));
    assert!(rig.error().contains("no reply to initialize within 30000 ms"));
}

#[test]
fn the_next_request_goes_after_a_head_or_ten_milliseconds_after_the_write() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let first = rig.send(call(1));
    rig.host(call(2));
    rig.host(call(3));
    rig.pass(ms(500));
    rig.step(&first, Step::Written);
    rig.pass(ms(9));
    assert!(rig.sent().is_empty());
    rig.pass(ms(1));
    let second = rig.expect("tools/call");
    rig.step(&second, Step::Accepted(None));
    assert_eq!(rig.expect("tools/call").message.id(), Some("3"));
}

#[test]
fn an_idle_session_sets_no_timer() {
    let mut rig = Rig::bridge(|settings| settings.wait = true).in_session();
    let post = rig.send(call(1));
    rig.succeed(&post, json!({}));
    assert_eq!(rig.machine.deadline(), None);
    assert!(rig.machine.is_idle());
}

#[test]
fn a_cancellation_follows_its_request_and_the_late_reply_is_dropped() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let post = rig.send(call(1));
    rig.host(cancel(1));
    assert!(rig.sent().is_empty());
    rig.step(&post, Step::Accepted(None));
    rig.expect("notifications/cancelled");
    assert!(rig.has_abandoned(&post));
    rig.event(Event::Message(Message::success("1", "{}")));
    assert!(rig.told().is_empty());
}

#[test]
fn a_timeout_names_the_tool_and_progress_restarts_its_clock() {
    let mut rig = Rig::bridge(|settings| settings.timeout = Some(ms(500))).in_session();
    let post = rig.send(request(1, "tools/call", json!({"name": "slow", "_meta": {"progressToken": "p"}})));
    rig.step(&post, Step::Handed);
    rig.pass(ms(400));
    rig.event(Event::Message(message(&notice("progress", json!({"progressToken": "p"})))));
    rig.pass(ms(499));
    assert_eq!(rig.told_one()["method"], "notifications/progress");
    rig.pass(ms(1));
    assert!(rig.error().contains("tools/call (slow) within 500 ms"));
    assert_eq!(rig.expect("notifications/cancelled").message.cancels(), Some("1"));
}

#[test]
fn the_time_that_the_host_takes_to_answer_is_not_silence() {
    let mut rig = Rig::bridge(|settings| settings.timeout = Some(ms(500))).in_session();
    let post = rig.send(call(1));
    rig.step(&post, Step::Message(message(&request("q", "elicitation/create", json!({})))));
    rig.pass(ms(60_000));
    assert_eq!(rig.told_one()["id"], "q");
    rig.host(json!({"jsonrpc": "2.0", "id": "q", "result": {}}));
    rig.pass(ms(500));
    assert!(rig.error().contains("timed out"));
}

#[test]
fn a_full_backlog_pushes_back_until_the_server_needs_a_reply() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let mut id = 0;
    while !rig.machine.is_full() {
        id += 1;
        rig.host(call(id));
        rig.sent().iter().for_each(|post| rig.step(post, Step::Accepted(None)));
    }
    assert_eq!(id, 200 + 16384);

    rig.event(Event::Message(message(&request("q", "roots/list", json!({})))));
    assert!(rig.machine.is_full());
    rig.pass(ms(1000));
    assert!(!rig.machine.is_full());
    rig.told();
    rig.host(call(id + 1));
    assert!(rig.error().contains("Too many requests"));
    rig.host(json!({"jsonrpc": "2.0", "id": "q", "result": {}}));
    rig.expect("reply");
}

#[test]
fn a_backlog_that_moves_slowly_still_pushes_back() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    let first = rig.send(call(0));
    (1..20_000).for_each(|id| rig.host(call(id)));

    rig.step(&first, Step::Accepted(None));
    assert!(rig.machine.is_full());
}

#[test]
fn at_the_end_of_input_the_server_is_not_left_waiting_for_the_host() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    rig.event(Event::Message(message(&request("q", "roots/list", json!({})))));
    rig.machine.end_input(rig.now);
    let refusal = rig.expect("reply").message;
    assert_eq!((refusal.id(), refusal.error_code()), (Some("\"q\""), Some(-32000)));
}

#[test]
fn a_batch_that_fails_gets_one_error_for_each_request() {
    let mut rig = Rig::bridge(|_| {}).in_session();
    rig.host(json!([call(1), notice("roots/list_changed", json!({})), call(2)]));
    let post = rig.sent().remove(0);
    rig.refuse(&post, refusal(Class::Unknown, 500, 0));
    let errors = rig.told_one();
    assert_eq!([&errors[0]["id"], &errors[1]["id"], &errors[2]], [&json!(1), &json!(2), &Value::Null]);
}
