//! Evaluates HCL2 with source positions, and reads HCL1.
