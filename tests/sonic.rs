//! `weir import sonic`.
