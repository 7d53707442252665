//! The view of what runs by the wall clock: a switch, a NIC or a standing lab.

mod standing;
mod switch;

use axum::Router;
pub use standing::serve_lab;
pub use switch::watch_switch;
use weir_api::Client;
use weir_config::Failure;

use crate::page;
use crate::view::{Cursor, View, Watched};

fn live_page() -> Router {
    page::routes(page::Start::Live)
}

impl Watched for Client {
    fn view(&mut self, Cursor { run, revision, samples }: Cursor) -> Result<View, Failure> {
        let [run, revision, samples] =
            [run.into(), revision, samples].map(|number| number.to_string());
        self.get("/view", &[("run", &run), ("revision", &revision), ("samples", &samples)])
    }

    fn set(&mut self, assignments: &[String]) -> Result<(), Failure> {
        Client::set(self, assignments, false).map(drop)
    }
}
