//! What is behind the API: one switch, or the switches and NICs of a standing lab.

use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::Semaphore;
use weir_config::Failure;
use weir_config::switch::Document;
use weir_daemon::daemon::{Applied, Captures, Saved};
use weir_daemon::metrics::Families;
use weir_daemon::{Daemon, Managed};

pub(super) const MOST_CAPTURES: usize = 8;

/// Each `node` is the name that the route gave, if it gave one.
pub trait Site: Send + 'static {
    /// Runs `job` on that node, or on the only switch.
    fn with_node<T>(
        &mut self,
        node: Option<&str>,
        job: impl FnOnce(&mut dyn Managed) -> Result<T, Failure>,
    ) -> Result<T, Failure>;

    /// Takes `KEY=VALUE` changes. On failure nothing has changed.
    fn set(
        &mut self,
        node: Option<&str>,
        assignments: &[String],
        is_dry_run: bool,
    ) -> Result<Applied, Failure>;

    /// Replaces all the settings.
    fn replace(&mut self, document: Document, is_dry_run: bool) -> Result<Applied, Failure>;

    /// Writes the settings to the file that they came from.
    fn save(&mut self) -> Result<Saved, Failure> {
        Err(Failure::Input("a lab's settings cannot be saved; change its file".into()))
    }

    fn clear(&mut self, node: Option<&str>) -> Result<(), Failure> {
        self.with_node(node, |node| node.clear())
    }

    fn measure(&mut self, node: Option<&str>, all: &mut Families) -> Result<(), Failure> {
        self.with_node(node, |node| all.add_node(None, node))
    }
}

impl Site for Daemon {
    fn with_node<T>(
        &mut self,
        _: Option<&str>,
        job: impl FnOnce(&mut dyn Managed) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        job(self)
    }

    fn set(
        &mut self,
        _: Option<&str>,
        assignments: &[String],
        is_dry_run: bool,
    ) -> Result<Applied, Failure> {
        self.apply(self.document().with(assignments)?, is_dry_run)
    }

    fn replace(&mut self, document: Document, is_dry_run: bool) -> Result<Applied, Failure> {
        self.apply(document, is_dry_run)
    }

    fn save(&mut self) -> Result<Saved, Failure> {
        Daemon::save(self)
    }
}

/// A site, for one job at a time.
pub struct Shared<S = Daemon> {
    /// None once the server has taken it back to shut down.
    site: Arc<Mutex<Option<S>>>,
    captures: Arc<Mutex<Captures>>,
    pub(super) capture_permits: Arc<Semaphore>,
}

impl<S> Clone for Shared<S> {
    fn clone(&self) -> Self {
        Self {
            site: Arc::clone(&self.site),
            captures: Arc::clone(&self.captures),
            capture_permits: Arc::clone(&self.capture_permits),
        }
    }
}

impl<S: Site> Shared<S> {
    pub fn new(site: S) -> Self {
        Self {
            site: Arc::new(Mutex::new(Some(site))),
            captures: Arc::default(),
            capture_permits: Semaphore::new(MOST_CAPTURES).into(),
        }
    }

    pub async fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut S) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let own = self.clone();
        weir_http::aside(move || own.here(job)).await
    }

    pub(super) fn here<T>(
        &self,
        job: impl FnOnce(&mut S) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let done = self.site.lock().ok().and_then(|mut site| site.as_mut().map(job));
        done.unwrap_or_else(|| Err(Failure::Run("the switch is stopping".into())))
    }

    pub(super) fn captures(&self) -> MutexGuard<'_, Captures> {
        self.captures.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(super) fn take(&self) -> Option<S> {
        self.site.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).take()
    }
}
