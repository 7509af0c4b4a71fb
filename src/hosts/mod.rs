//! The hosts that `install` knows, and their files.
