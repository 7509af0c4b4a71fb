//! Thousands of seeded schedules of refusals, cuts, restarts and cancellations, against a model of a server.

use std::collections::{BTreeMap, HashMap, HashSet};

use fastrand::Rng;

use super::*;
use crate::transport::Ticket;

const CALLS: u64 = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Says404,
    Says400,
    /// HTTP+SSE, or a program: replies come on a shared channel, which is the session.
    Shared,
    Modern,
}

enum Happening {
    Host(Value),
    Connect,
    Arrive(Post, u32),
    /// The server, in this life of it, has finished a request.
    Finish(Post, u32, Value),
    Crash,
    Return,
}

struct World {
    rig: Rig,
    rng: Rng,
    agenda: BTreeMap<(Instant, u64), Happening>,
    planned: u64,
    kind: Kind,
    /// The share of requests that meet a random fault, in percent.
    faults: u32,
    is_up: bool,
    life: u32,
    /// The life in which the shared channel was opened.
    channel: Option<u32>,
    running: HashMap<Ticket, Post>,
    abandoned: HashSet<Ticket>,
    asked: HashMap<u64, Instant>,
    first_sent: Vec<(u64, Instant)>,
    ran: Vec<u64>,
    cancelled: HashSet<u64>,
    answers: HashMap<u64, Value>,
}

impl World {
    fn new(seed: u64, crashes: u32, faults: u32) -> Self {
        let mut rng = Rng::with_seed(seed);
        let kind = [Kind::Says404, Kind::Says400, Kind::Shared, Kind::Modern][rng.usize(..4)];
        let (wait, timeout) = (rng.bool(), (rng.u8(..4) == 0).then_some(ms(700)));
        let mut world = Self {
            rig: Rig::bridge(|settings| (settings.wait, settings.timeout) = (wait, timeout)),
            rng,
            agenda: BTreeMap::new(),
            planned: 0,
            kind,
            faults,
            is_up: true,
            life: 0,
            channel: None,
            running: HashMap::new(),
            abandoned: HashSet::new(),
            asked: HashMap::new(),
            first_sent: Vec::new(),
            ran: Vec::new(),
            cancelled: HashSet::new(),
            answers: HashMap::new(),
        };
        world.plan(0, Happening::Host(hello()));
        world.plan(0, Happening::Host(notice("initialized", json!({}))));
        let mut at = 50;
        for id in 1..=CALLS {
            at += [0, 0, 3, 900][world.rng.usize(..4)];
            world.plan(at, Happening::Host(call(id)));
            if world.rng.u8(..6) == 0 {
                let delay = [0, 5, 400][world.rng.usize(..3)];
                world.plan(at + delay, Happening::Host(cancel(id)));
            }
        }
        for _ in 0..crashes {
            let (crash, outage) = (world.rng.u64(40..=at), [0, 300, 5000][world.rng.usize(..3)]);
            world.plan(crash, Happening::Crash);
            world.plan(crash + outage, Happening::Return);
        }
        world
    }

    fn plan(&mut self, delay: u64, happening: Happening) {
        self.planned += 1;
        self.agenda.insert((self.rig.now + ms(delay), self.planned), happening);
    }

    fn run(mut self) -> Self {
        let end = self.rig.now + ms(120_000);
        while self.rig.now < end {
            self.observe();
            let next = self.agenda.first_key_value().map_or(end, |((at, _), _)| *at);
            match self.rig.machine.deadline().filter(|deadline| *deadline < next) {
                Some(deadline) => self.rig.pass(deadline.saturating_duration_since(self.rig.now)),
                None => {
                    self.rig.now = next.max(self.rig.now);
                    self.agenda.pop_first().into_iter().for_each(|(_, happening)| self.happen(happening));
                }
            }
        }
        self
    }

    fn observe(&mut self) {
        for told in self.rig.told().into_iter().filter(|told| told["method"].is_null()) {
            let id = told["id"].as_u64().expect("a reply to a request of ours reached the host");
            assert!(!self.cancelled.contains(&id), "a reply to {id} came after its cancellation");
            assert!(self.answers.insert(id, told).is_none(), "{id} was answered twice");
        }
        for command in std::mem::take(&mut self.rig.machine.commands) {
            match command {
                Command::Open { .. } => self.plan(1, Happening::Connect),
                Command::Send(post) => {
                    if let Some(n) = number(&post).filter(|n| self.first_sent.iter().all(|(sent, _)| sent != n)) {
                        self.first_sent.push((n, self.rig.now));
                    }
                    let delay = if self.kind == Kind::Shared { 1 } else { self.rng.u64(..4) };
                    self.abandoned.remove(&post.ticket);
                    self.plan(delay, Happening::Arrive(post, self.channel.unwrap_or(u32::MAX)));
                }
                Command::Abandon(ticket) => drop(self.abandoned.insert(ticket)),
                Command::Reset => self.channel = None,
                Command::Listen(_) => {}
            }
        }
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Host(message) => {
                self.cancelled.extend(message["params"]["requestId"].as_u64());
                self.asked.extend(message["id"].as_u64().map(|id| (id, self.rig.now)));
                self.rig.host(message);
            }
            Happening::Connect => {
                self.channel = self.is_up.then_some(self.life);
                self.rig.event(if self.is_up { Event::Opened } else { Event::OpenFailed(unreachable()) });
            }
            Happening::Arrive(post, _) if !self.is_up => self.step(&post, Step::Failed(unreachable())),
            Happening::Arrive(post, channel) => self.arrive(post, channel),
            Happening::Finish(post, life, result) if life == self.life => self.finish(&post, &result),
            Happening::Finish(..) => {}
            Happening::Crash => self.crash(),
            Happening::Return => self.is_up = true,
        }
    }

    fn crash(&mut self) {
        (self.is_up, self.life) = (false, self.life + 1);
        let mut running: Vec<_> = self.running.drain().map(|(_, post)| post).collect();
        running.sort_by_key(|post| post.ticket);
        if self.kind != Kind::Shared {
            running.iter().for_each(|post| self.step(post, Step::Failed(Failure::new(Class::Unknown, "cut"))));
            self.kind = [self.kind, self.kind, Kind::Modern, Kind::Says400][self.rng.usize(..4)];
        } else if self.channel.take().is_some() {
            self.rig.event(Event::Closed("closed".into()));
        }
    }

    fn arrive(&mut self, post: Post, channel: u32) {
        self.step(&post, Step::Written);
        let session = http::HeaderValue::from(self.life);
        let (is_greeting, is_modern) = (post.message.is("initialize"), !post.stamp.mirrored.is_empty());
        let is_known = post.stamp.session.as_ref() == Some(&session) || is_greeting;
        let refused = match self.kind {
            Kind::Modern => (!is_modern).then(|| refusal(Class::Refused, 400, -32022)),
            Kind::Shared => (channel != self.life).then(|| refusal(Class::SessionLost, 404, 0)),
            _ if is_known => None,
            _ if post.stamp.session.is_none() => Some(refusal(Class::Refused, 400, -32000)),
            Kind::Says404 => Some(refusal(Class::SessionLost, 404, 0)),
            Kind::Says400 => Some(refusal(Class::Suspect, 400, -32000)),
        };
        let fault = (self.rng.u32(..100) < self.faults).then(|| self.rng.u8(..4));
        let unrun = [refusal(Class::Throttled(ms(100)), 429, 0), refusal(Class::Unauthorized, 401, 0)];
        if let Some(failure) = refused.or(fault.and_then(|fault| unrun.get(usize::from(fault)).cloned())) {
            return self.step(&post, Step::Failed(failure));
        }
        self.ran.extend(number(&post));
        if let Some(fault) = fault {
            return self.step(
                &post,
                Step::Failed(if fault == 2 {
                    refusal(Class::Unknown, 500, 0)
                } else {
                    Failure::new(Class::Unknown, "cut")
                }),
            );
        }
        if self.kind == Kind::Shared || is_greeting || post.message.request_id().is_none() || self.rng.bool() {
            self.step(&post, Step::Accepted(Some(session).filter(|_| self.kind != Kind::Shared)));
        }
        if self.kind == Kind::Shared {
            self.step(&post, Step::Handed);
        }
        let (delay, result) = match post.message.method().filter(|_| post.message.request_id().is_some()) {
            None | Some("subscriptions/listen") => return,
            Some("initialize") => (1, welcome()),
            Some("server/discover") => (1, discovered()),
            Some("tools/call") => ([0, 2, 30, 2000][self.rng.usize(..4)], json!({"n": number(&post)})),
            Some(_) => (1, json!({})),
        };
        self.running.insert(post.ticket, post.clone());
        self.plan(delay, Happening::Finish(post, self.life, result));
    }

    fn finish(&mut self, post: &Post, result: &Value) {
        self.running.remove(&post.ticket);
        let reply = Message::success(post.message.id().unwrap(), &result.to_string());
        if self.kind == Kind::Shared {
            return self.rig.event(Event::Message(reply));
        }
        self.step(post, Step::Message(reply));
        self.step(post, Step::Ended);
    }

    fn step(&mut self, post: &Post, step: Step) {
        if !self.abandoned.contains(&post.ticket) {
            self.rig.step(post, step);
        }
    }

    fn check_each_call_is_answered_once_and_runs_at_most_once(&self) {
        for id in 1..=CALLS {
            let runs = self.ran.iter().filter(|ran| **ran == id).count();
            assert!(runs <= 1, "{id} ran twice");
            let Some(answer) = self.answers.get(&id) else {
                assert!(self.cancelled.contains(&id), "{id} got no answer");
                continue;
            };
            match answer["error"]["message"].as_str() {
                None => assert_eq!((runs, &answer["result"]["n"]), (1, &json!(id))),
                Some(error) => assert!(runs == 0 || error.ends_with("may have run."), "{id} ran, yet got: {error}"),
            }
        }
        assert!(self.first_sent.is_sorted_by_key(|(id, _)| id), "calls went out of order");
        assert!(self.rig.machine.is_idle());
    }
}

fn number(post: &Post) -> Option<u64> {
    post.message.param(&["arguments", "n"])?.parse().ok()
}

/// Says which schedule failed.
fn for_each_world(count: u64, crashes: u32, faults: u32, check: impl Fn(&World)) {
    for seed in 0..count {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let world = World::new(seed, crashes, faults).run();
            world.check_each_call_is_answered_once_and_runs_at_most_once();
            check(&world);
        }));
        assert!(outcome.is_ok(), "schedule {seed} failed");
    }
}

#[test]
fn under_any_faults_each_call_is_answered_once_and_runs_at_most_once() {
    for_each_world(2000, 3, 15, |_| {});
}

#[test]
fn across_restarts_calls_run_in_order_and_fail_only_for_the_outage() {
    for_each_world(1000, 1, 0, |world| {
        assert!(world.ran.is_sorted(), "{:?}", world.ran);
        for error in world.answers.values().filter_map(|answer| answer["error"]["message"].as_str()) {
            assert!(error == "not running" || error.ends_with("may have run."), "{error}");
        }
    });
}

#[test]
fn a_slow_call_holds_up_no_other() {
    for_each_world(300, 0, 0, |world| {
        for (id, sent) in &world.first_sent {
            assert!(*sent - world.asked[id] <= ms(14 * CALLS), "{id} was held up");
        }
    });
}
