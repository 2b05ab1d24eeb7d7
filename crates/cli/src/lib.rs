//! The commands that talk to an agent.
