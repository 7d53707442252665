//! `weir check` and `weir schema`.
