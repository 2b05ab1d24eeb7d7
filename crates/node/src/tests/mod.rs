//! A whole node, between a fake driver and a fake server, on a paused clock.

mod calls;
mod crashes;
mod edits;
mod fake_driver;
mod identities;
mod rig;
mod running;
mod templates;
