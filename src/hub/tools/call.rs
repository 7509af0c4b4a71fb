//! From the host's `tools/call` to the server's, and from the server's reply to the host's.

use std::time::SystemTime;

use super::{Route, Tools};
use crate::hub::aql::Operation;
use crate::hub::aql::batch::Batch;
use crate::hub::aql::envelope::{self, Refusal};
use crate::hub::aql::fold::Unfolded;
use crate::hub::aql::native::{self, Entrance, Native};
use crate::hub::aql::trust::{Act, Consent, Gate, Shown, TOKEN, Verdict, take_token};
use crate::jsonrpc::{Message, json};

pub enum Plan {
    Send(Call),
    /// Send it if the person says yes to this question.
    Ask(String, Call),
    /// The result, with no word to the server.
    Answer(String),
    /// First make a `tools/call` with these parameters and give its reply to [`Tools::learn`]; then plan again.
    LookUp(String),
}

pub struct Call {
    /// As the server gets it.
    pub request: Message,
    pub sequel: Sequel,
}

/// What is to be done with the reply.
#[derive(Default)]
pub struct Sequel {
    shape: Shape,
    consent: Option<Consent>,
}

#[derive(Default)]
enum Shape {
    #[default]
    Plain,
    /// With the operation.
    Folded(String),
    Native {
        is_introspection: bool,
        /// The host's request, if its endpoint was a guess.
        guessed: Option<Message>,
    },
}

pub enum Outcome {
    Reply(Message),
    /// The call did not run. Plan this request afresh.
    Again(Message),
}

impl Tools {
    /// `None` if `name` is not one of these tools. `can_ask` says whether the host can put a question to the person.
    pub fn plan(&mut self, name: &str, request: &Message, can_ask: bool) -> Option<Plan> {
        let arguments = || request.param(&["arguments"]).filter(|arguments| *arguments != "null").unwrap_or("{}");
        let mut planner = Planner { gate: &mut self.gate, request, can_ask };
        let planned = match self.routes.get(name)? {
            Route::Plain(own) => {
                let request = request.with(&["params", "name"], Some(own));
                Ok(Plan::Send(Call { request, sequel: Sequel::default() }))
            }
            Route::Guarded(operation) => {
                let planned = planner.operation(operation, arguments(), Shape::Plain);
                planned.or_else(|refusal| Ok(Plan::Answer(refusal.failed_result())))
            }
            Route::Folded(endpoint) => match self.fold.as_ref()?.unfold(*endpoint, arguments()) {
                Ok(Unfolded::Call(it, params)) => planner.operation(it, &params, Shape::Folded(it.tool.key.clone())),
                Ok(Unfolded::Answer(result)) => Ok(Plan::Answer(result)),
                Err(refusal) => Err(refusal),
            },
            Route::Native(entrance) => planner.native(self.native.as_ref()?, *entrance, arguments()),
        };
        Some(planned.unwrap_or_else(|refusal| Plan::Answer(refusal.result())))
    }

    /// The plan for a call that the person was asked about.
    pub fn decide(&mut self, call: Call, is_agreed: bool) -> Plan {
        if is_agreed {
            call.sequel.consent.iter().for_each(|consent| self.gate.note_given(consent));
            return Plan::Send(call);
        }
        let refusal = Refusal::denied("the user did not confirm this call, so it has not run");
        Plan::Answer(if matches!(call.sequel.shape, Shape::Plain) { refusal.failed_result() } else { refusal.result() })
    }

    pub fn learn(&mut self, reply: &Message) {
        self.native.iter_mut().for_each(|native| native.learn(reply, true));
    }

    pub fn unlearn(&mut self) {
        self.native.iter_mut().for_each(Native::unlearn);
    }

    pub fn finish(&mut self, sequel: Sequel, reply: Message) -> Outcome {
        if let Some(consent) = &sequel.consent {
            self.gate.note_reply(consent, &reply, SystemTime::now());
        }
        match (sequel.shape, &mut self.native) {
            (Shape::Folded(operation), _) => return Outcome::Reply(envelope::wrap(&operation, reply)),
            (Shape::Native { is_introspection: true, .. }, Some(native)) => native.learn(&reply, false),
            (Shape::Native { guessed: Some(request), .. }, Some(native)) => {
                return if native.was_misled(&reply) { Outcome::Again(request) } else { Outcome::Reply(reply) };
            }
            _ => {}
        }
        Outcome::Reply(reply)
    }
}

struct Planner<'a> {
    gate: &'a mut Gate,
    request: &'a Message,
    can_ask: bool,
}

impl Planner<'_> {
    fn operation(&mut self, operation: &Operation, params: &str, shape: Shape) -> Result<Plan, Refusal> {
        let mut tokens = Vec::new();
        let taken = if params.contains(TOKEN) { take_token(params, &mut tokens) } else { None };
        let (bare, sent) = match &taken {
            Some((bare, is_ours)) if *is_ours || !operation.takes_token => (bare.as_str(), bare.as_str()),
            Some((bare, _)) => (bare.as_str(), params),
            None => (params, params),
        };
        let name = &operation.tool.key;
        let act = Act { operation: name, kind: operation.kind, destructive: operation.destructive, params: bare };
        self.guard(&[act], &Shown { tokens: &tokens, may_be_foreign: operation.takes_token }, name, sent, shape)
    }

    fn native(&mut self, native: &Native, entrance: Entrance, arguments: &str) -> Result<Plan, Refusal> {
        let (Batch { steps, tokens }, sent) = Batch::read(arguments)?;
        if let Some(lookup) = native.lookup_for(entrance, &steps) {
            return Ok(Plan::LookUp(lookup));
        }
        let (tool, acts) = native.place(entrance, &steps)?;
        // Of a batch, a part may have run before the server found fault with another.
        let may_retry = steps.len() == 1 && native.guesses(entrance);
        let guessed = may_retry.then(|| self.request.with(&["params", "arguments"], Some(&sent)));
        let shape = Shape::Native { is_introspection: native::is_introspection(&steps), guessed };
        self.guard(&acts, &Shown { tokens: &tokens, may_be_foreign: true }, tool, &sent, shape)
    }

    fn guard(&mut self, acts: &[Act], shown: &Shown, tool: &str, sent: &str, shape: Shape) -> Result<Plan, Refusal> {
        let verdict = self.gate.check(acts, shown, self.can_ask, SystemTime::now())?;
        let tool = json::quote(tool);
        let mut params = vec![("name".into(), tool.as_str()), ("arguments".into(), sent)];
        let given = json::members(self.request.params().unwrap_or("{}"));
        params.extend(given.into_iter().filter(|(key, _)| key != "name" && key != "arguments"));
        let request = Message::request(self.request.id().unwrap_or("null"), "tools/call", &json::object(params));
        let call = |consent| Call { request, sequel: Sequel { shape, consent } };
        Ok(match verdict {
            Verdict::Run(consent) => Plan::Send(call(consent)),
            Verdict::Ask(question, consent) => Plan::Ask(question, call(Some(consent))),
        })
    }
}
