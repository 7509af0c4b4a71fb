//! Interleaved timing, and Markdown tables.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::session::{Job, Session, Subject};

const ROUNDS: usize = 11;
/// How long one contender repeats its task before the next has its turn.
pub const TURN: Duration = Duration::from_millis(25);

/// Times, in seconds.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, time: Duration) {
        self.0.push(time.as_secs_f64());
    }

    pub fn median(mut self) -> f64 {
        self.0.sort_by(f64::total_cmp);
        self.0[self.0.len() / 2]
    }

    pub fn mean(self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }
}

/// Gives the contenders turns, so that a change in the machine's speed falls on all alike.
pub fn interleave<T>(
    contenders: &mut [T],
    turn: Duration,
    summary: fn(Samples) -> f64,
    task: impl Fn(&mut T) -> Result<Duration>,
) -> Result<Vec<f64>> {
    let mut all = vec![Samples::default(); contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, samples) in contenders.iter_mut().zip(&mut all) {
            let begun = Instant::now();
            while begun.elapsed() < turn {
                samples.push(task(contender)?);
            }
        }
    }
    Ok(all.into_iter().map(summary).collect())
}

pub fn medians<T>(contenders: &mut [T], task: impl Fn(&mut T) -> Result<Duration>) -> Result<Vec<f64>> {
    interleave(contenders, TURN, Samples::median, task)
}

pub fn sessions(subjects: &[Subject]) -> Result<Vec<Session>> {
    subjects.iter().map(Subject::start).collect()
}

pub fn start_times(subjects: &[Subject]) -> Result<Vec<f64>> {
    medians(&mut subjects.iter().collect::<Vec<_>>(), |subject| Ok(subject.start()?.start))
}

pub fn job_times(sessions: &mut [Session], job: Job) -> Result<Vec<f64>> {
    medians(sessions, |session| session.run(job))
}

pub const MS: f64 = 1e3;
pub const US: f64 = 1e6;

/// Starts a table whose other columns hold figures.
pub fn head(columns: &[&str]) {
    println!("\n| {} |\n| --- |{}", columns.join(" | "), " ---: |".repeat(columns.len() - 1));
}

/// Prints figures to about three digits.
pub fn row(label: &str, figures: &[f64]) {
    let cell = |figure: &f64| match *figure {
        figure if figure.is_nan() => "-".into(),
        figure if figure >= 100.0 || figure == 0.0 => format!("{figure:.0}"),
        figure if figure >= 10.0 => format!("{figure:.1}"),
        figure => format!("{figure:.2}"),
    };
    println!("| {label} | {} |", figures.iter().map(cell).collect::<Vec<_>>().join(" | "));
}
