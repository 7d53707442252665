//! `weir check`

use super::Outcome;
use crate::arguments::check::Check;

pub(super) fn run(_: &Check) -> Outcome {
    Err(weir_control::Failure::Run("not built".into()))
}
