//! `weir doctor`

use super::Outcome;
use crate::arguments::doctor::Doctor;

pub(super) fn run(_: &Doctor) -> Outcome {
    Err(weir_control::Failure::Run("not built".into()))
}
