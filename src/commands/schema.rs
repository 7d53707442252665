//! `weir schema`

use super::Outcome;
use crate::arguments::check::Schema;

pub(super) fn run(_: &Schema) -> Outcome {
    Err(weir_control::Failure::Run("not built".into()))
}
