//! The 40 ms trap.
//!
//! A server that leaves Nagle's algorithm on, and writes the head and the reply separately, holds the reply back until
//! we acknowledge the head, which our system delays on a reused connection. A new connection acknowledges at once. So
//! after a gap of that length we try a new one, and keep to new ones if that cures it.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Linux delays an acknowledgement by 40 ms, other systems by up to 200 ms.
const DELAYED_ACK: Range<Duration> =
    Duration::from_millis(30)..Duration::from_millis(if cfg!(target_os = "linux") { 70 } else { 250 });
/// A new connection is only a cure if making it takes less than this.
const CHEAP_CONNECTION: Duration = Duration::from_millis(8);
/// After this many new connections we look whether reuse still stalls.
const FRESH_RUN: u32 = 4096;
/// After a gap that a new connection did not cure, this many more are put down to a slow tool.
const EXCUSED_GAPS: u32 = 32;

pub struct StallGuard(Mutex<Mode>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    /// New connections cost more than the stall.
    Off,
    Reuse {
        excused: u32,
    },
    Trial,
    Fresh {
        left: u32,
    },
}

impl StallGuard {
    pub fn new(is_loopback: bool) -> Self {
        Self(Mutex::new(if is_loopback { Mode::Reuse { excused: 0 } } else { Mode::Off }))
    }

    pub fn connected_in(&self, time: Duration) {
        let mut mode = self.mode();
        if *mode == Mode::Off && time < CHEAP_CONNECTION {
            *mode = Mode::Reuse { excused: 0 };
        }
    }

    pub fn wants_fresh_connection(&self) -> bool {
        matches!(*self.mode(), Mode::Trial | Mode::Fresh { .. })
    }

    /// Takes the time from a response's head to its reply.
    pub fn observe(&self, gap: Duration, was_fresh: bool) {
        let stalled = DELAYED_ACK.contains(&gap);
        let mut mode = self.mode();
        *mode = match (*mode, was_fresh) {
            (Mode::Reuse { excused: 0 }, false) if stalled => Mode::Trial,
            (Mode::Reuse { excused }, false) if stalled => Mode::Reuse { excused: excused - 1 },
            (Mode::Trial, true) if stalled => Mode::Reuse { excused: EXCUSED_GAPS },
            (Mode::Trial, true) if gap < DELAYED_ACK.start => Mode::Fresh { left: FRESH_RUN },
            (Mode::Fresh { left: 0 }, true) => Mode::Reuse { excused: 0 },
            (Mode::Fresh { left }, true) => Mode::Fresh { left: left - 1 },
            (unchanged, _) => unchanged,
        };
    }

    fn mode(&self) -> MutexGuard<'_, Mode> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100 calls go on a new connection, given the gap in ms on a reused and on a new one.
    fn fresh_calls(guard: &StallGuard, reused_gap: u64, fresh_gap: u64) -> usize {
        let call = |_: &u32| {
            let fresh = guard.wants_fresh_connection();
            guard.observe(Duration::from_millis(if fresh { fresh_gap } else { reused_gap }), fresh);
            fresh
        };
        (0..100).filter(call).count()
    }

    #[test]
    fn only_a_server_that_stalls_gets_new_connections() {
        assert_eq!(fresh_calls(&StallGuard::new(true), 41, 0), 99);
        assert_eq!(fresh_calls(&StallGuard::new(true), 0, 0), 0);
        assert_eq!(fresh_calls(&StallGuard::new(true), 900, 900), 0);
        assert_eq!(fresh_calls(&StallGuard::new(true), 41, 41), 3);
    }

    #[test]
    fn a_distant_server_keeps_its_connections_and_a_near_one_need_not() {
        let guard = StallGuard::new(false);
        guard.connected_in(Duration::from_millis(30));
        assert_eq!(fresh_calls(&guard, 41, 0), 0);
        guard.connected_in(Duration::from_millis(1));
        assert_eq!(fresh_calls(&guard, 41, 0), 99);
    }
}
