//! A whole node, between a fake driver and a fake server, on a paused clock.

mod calls;
mod crashes;
mod fake_driver;
mod rig;
mod running;
