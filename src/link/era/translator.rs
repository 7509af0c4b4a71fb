//! Makes a modern server look like a legacy one. Each `initialize` finds out anew whether that is needed.

use tokio::time::Instant;

use super::handshake::{Handshake, Verdict};
use super::modern::Modern;
use super::{Flow, Layer, MODERN, is_modern_refusal, offered_versions, step_of};
use crate::jsonrpc::Message;
use crate::settings::Protocol;
use crate::transport::{Class, Command, Event, Failure, Step};

pub struct Translator {
    protocol: Protocol,
    handshake: Option<Handshake>,
    era: Era,
}

enum Era {
    /// No handshake has ended. A modern host never makes one, and its messages need no translation.
    Unknown,
    Legacy,
    Modern(Box<Modern>),
}

impl Translator {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, handshake: None, era: Era::Unknown }
    }

    /// The version that we translate into, if we do.
    pub fn version(&self) -> Option<&'static str> {
        matches!(self.era, Era::Modern(_)).then_some(MODERN)
    }

    fn conclude(&mut self, verdict: Verdict, flow: &mut Flow) {
        match (verdict, &mut self.era) {
            (Verdict::Pending, _) => return,
            (Verdict::Modern(new), Era::Modern(old)) => old.renew(*new),
            (Verdict::Modern(new), era) => *era = Era::Modern(new),
            (Verdict::Legacy, era) => {
                if let Era::Modern(modern) = std::mem::replace(era, Era::Legacy) {
                    modern.end(flow);
                }
            }
        }
        self.handshake = None;
    }
}

impl Layer for Translator {
    fn command(&mut self, command: Command, flow: &mut Flow) {
        if let Command::Abandon(ticket) = command
            && let Some(handshake) = self.handshake.take_if(|handshake| handshake.ticket == ticket)
        {
            flow.abandon(handshake.sent.ticket);
        }
        match (command, &mut self.era) {
            (Command::Send(post), _) if post.message.is("initialize") && self.protocol != Protocol::Legacy => {
                self.handshake = Some(Handshake::begin(post, self.protocol, flow));
            }
            (command, Era::Modern(modern)) => modern.command(command, flow),
            (command, _) => flow.down.push_back(command),
        }
    }

    fn event(&mut self, event: Event, flow: &mut Flow) {
        if let Some(handshake) = &mut self.handshake {
            if handshake.sent.owns(&event) {
                let verdict = handshake.step(step_of(event), flow);
                return self.conclude(verdict, flow);
            }
            // The end of an `initialize` whose outcome we are holding back.
            if matches!(event, Event::Exchange(ticket, _) if ticket == handshake.ticket) {
                return;
            }
        }
        match (event, &mut self.era) {
            (event, Era::Modern(modern)) => modern.event(event, flow),
            (Event::Exchange(ticket, step), Era::Legacy) => flow.step(ticket, suspecting_modern(step)),
            (event, _) => flow.up.push_back(event),
        }
    }

    fn deadline(&self) -> Option<Instant> {
        match (&self.handshake, &self.era) {
            (Some(handshake), _) => handshake.deadline,
            (None, Era::Modern(modern)) => modern.deadline(),
            (None, _) => None,
        }
    }

    fn tick(&mut self, flow: &mut Flow) {
        if let Some(handshake) = self.handshake.as_mut().filter(|own| own.deadline.is_some_and(|at| at <= flow.now)) {
            flow.abandon(handshake.sent.ticket);
            let verdict = handshake.give_up(None, flow);
            self.conclude(verdict, flow);
        }
        if let Era::Modern(modern) = &mut self.era {
            modern.tick(flow);
        }
    }
}

/// A refusal that a modern server would give means that the legacy one may be gone.
fn suspecting_modern(step: Step) -> Step {
    let names_meta = |reply: &Message| reply.error_message().is_some_and(|text| text.contains("_meta"));
    Step::Failed(match step {
        Step::Failed(failure) if failure.status == Some(400) => match &failure.reply {
            Some(reply) if is_modern_refusal(reply) => failure.reclassed(Class::SessionLost),
            Some(reply) if names_meta(reply) => failure.reclassed(Class::Suspect),
            _ => failure,
        },
        Step::Message(reply) if !offered_versions(&reply).is_empty() => Failure {
            reply: Some(reply),
            ..Failure::new(Class::SessionLost, "The server has changed its protocol version")
        },
        other => return other,
    })
}
