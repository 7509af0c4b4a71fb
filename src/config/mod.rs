//! The server files of the user and of a project.
