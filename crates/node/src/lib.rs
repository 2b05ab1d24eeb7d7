//! Runs the allocations that servers give a node.
