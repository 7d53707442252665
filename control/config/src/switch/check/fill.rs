//! Where the shared buffer settles when some ingress ports stay congested in one class.

use weir_pipeline::settings::{BufferSettings, ClassSettings, Limit};
use weir_pipeline::units::Bytes;

/// The sums of the limits that compete for the buffer.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    buffer: BufferSettings,
    fixed_cells: f64,
    alphas: f64,
}

impl Fill {
    pub(super) fn new(buffer: BufferSettings, limits: impl IntoIterator<Item = Limit>) -> Self {
        let mut fill = Self { buffer, fixed_cells: 0.0, alphas: 0.0 };
        for limit in limits {
            match limit {
                Limit::Static(size) => fill.fixed_cells += fill.cells(size),
                Limit::Dynamic(alpha) => fill.alphas += alpha.get(),
            }
        }
        fill
    }

    fn cells(&self, size: Bytes) -> f64 {
        self.buffer.cells(size) as f64
    }

    fn bytes(&self, cells: f64) -> Bytes {
        Bytes(cells as u64 * self.buffer.cell.0)
    }

    fn shared_cells(&self, limit: Limit) -> f64 {
        let pool = (self.buffer.shared.0 / self.buffer.cell.0) as f64;
        match limit {
            Limit::Static(size) if self.fixed_cells > pool => {
                self.cells(size) * pool / self.fixed_cells
            }
            Limit::Static(size) => self.cells(size),
            Limit::Dynamic(alpha) => {
                alpha.get() * (pool - self.fixed_cells).max(0.0) / (1.0 + self.alphas)
            }
        }
    }

    /// What one of the competitors gets of the shared buffer.
    pub(super) fn shared(&self, limit: Limit) -> Bytes {
        self.bytes(self.shared_cells(limit))
    }

    /// What the class holds when it sends XOFF or, if it is lossy, drops.
    pub(super) fn full(&self, class: &ClassSettings) -> Bytes {
        self.bytes(self.cells(class.reserved)) + self.shared(class.limit)
    }

    /// What the class holds when it sends XON.
    pub(super) fn resume(&self, class: &ClassSettings) -> Bytes {
        let (share, offset) = (self.shared_cells(class.limit), self.cells(class.resume_offset));
        let below_limit = match class.limit {
            Limit::Static(size) => self.cells(size) - offset,
            // The limit rises to meet the competitors as they drain.
            Limit::Dynamic(_) => share - offset / (1.0 + self.alphas),
        };
        self.bytes(
            self.cells(class.reserved) + below_limit.max(self.cells(class.resume_floor)).min(share),
        )
    }
}
