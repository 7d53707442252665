//! `weir doctor`, and the systemd unit.

crate::tests![];
