//! Raft, the keyring and the leader's loops.
