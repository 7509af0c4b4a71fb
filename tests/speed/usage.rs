//! What Linux says that a process uses. Elsewhere every figure is NaN.

use std::fs;
use std::path::Path;

/// The number in one field of the `status` file of a process or thread.
pub fn status(folder: impl AsRef<Path>, field: &str) -> f64 {
    let status = fs::read_to_string(folder.as_ref().join("status")).unwrap_or_default();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse().ok());
    value.unwrap_or(f64::NAN)
}

/// The most memory that has been resident so far.
pub fn peak_mib(pid: u32) -> f64 {
    status(format!("/proc/{pid}"), "VmHWM") / 1024.0
}

/// Adds up `each` over a process's descriptors ("fd") or threads ("task").
pub fn sum(pid: u32, part: &str, each: impl Fn(&Path) -> f64) -> f64 {
    let entries = fs::read_dir(format!("/proc/{pid}/{part}"));
    entries.map_or(f64::NAN, |entries| entries.flatten().map(|entry| each(&entry.path())).sum())
}
