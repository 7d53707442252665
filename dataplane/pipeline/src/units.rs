//! Time, sizes, rates, priorities and ports, each with a type of its own.

use std::fmt;
use std::ops::{Add, AddAssign, Index, IndexMut, Sub};

use serde::Serialize;

const PS_PER_SECOND: u64 = 1_000_000_000_000;

/// Picoseconds since the start. 64 bits would wrap after 213 days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u128);

impl Time {
    pub const ZERO: Self = Self(0);
    /// Later than every deadline.
    pub const NEVER: Self = Self(u128::MAX);

    /// The time since `earlier`: zero if that is later, and at most [`Duration::MAX`].
    #[inline]
    pub fn since(self, earlier: Self) -> Duration {
        Duration(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(u64::MAX))
    }
}

impl Add<Duration> for Time {
    type Output = Self;
    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.0.into()))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;
    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.0.into()))
    }
}

impl From<std::time::Duration> for Time {
    fn from(elapsed: std::time::Duration) -> Self {
        Self(elapsed.as_nanos() * 1000)
    }
}

/// A length of time in picoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub u64);

impl Duration {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos.saturating_mul(1000))
    }

    pub const fn from_micros(micros: u64) -> Self {
        Self(micros * 1_000_000)
    }

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis * 1_000_000_000)
    }

    pub const fn as_nanos(self) -> u64 {
        self.0 / 1000
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / PS_PER_SECOND as f64
    }
}

impl Add for Duration {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_nanos(duration.0.div_ceil(1000))
    }
}

/// A size in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl Add for Bytes {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// Bits a second. Never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate(pub u64);

impl Rate {
    pub const GIGABIT: Self = Self(1_000_000_000);

    /// How long `bytes` take, rounded up.
    pub fn time_for(self, bytes: Bytes) -> Duration {
        let picos = (u128::from(bytes.0) * 8 * u128::from(PS_PER_SECOND)).div_ceil(self.0.into());
        Duration(u64::try_from(picos).unwrap_or(u64::MAX))
    }

    /// How much passes in `duration`, rounded up.
    pub fn bytes_in(self, duration: Duration) -> Bytes {
        let bits = u128::from(self.0) * u128::from(duration.0);
        Bytes(u64::try_from(bits.div_ceil(8 * u128::from(PS_PER_SECOND))).unwrap_or(u64::MAX))
    }

    /// How long pause quanta last: each is 512 bit times.
    pub fn quanta(self, quanta: u16) -> Duration {
        self.time_for(Bytes(u64::from(quanta) * 64))
    }

    /// Like [`Self::time_for`] for one frame, but carries the fraction so that rates do not drift.
    #[inline]
    pub(crate) fn time_with_carry(self, bytes: u32, carry: &mut u64) -> Duration {
        let scaled = u64::from(bytes) * 8 * PS_PER_SECOND + *carry;
        *carry = scaled % self.0;
        Duration(scaled / self.0)
    }
}

/// An 802.1p priority, 0 to 7.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Priority(u8);

impl Priority {
    /// Takes the low three bits.
    #[inline]
    pub const fn new(bits: u8) -> Self {
        Self(bits & 7)
    }

    #[inline]
    pub const fn get(self) -> u8 {
        self.0 & 7
    }
}

/// One value for each priority.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PerPriority<T>([T; 8]);

impl<T> PerPriority<T> {
    pub fn from_fn(mut value: impl FnMut(Priority) -> T) -> Self {
        Self(std::array::from_fn(|index| value(Priority(index as u8))))
    }

    /// The priorities whose value passes `test`.
    pub fn select(&self, test: impl Fn(&T) -> bool) -> Priorities {
        Priorities::ALL.filter(|&priority| test(&self[priority])).collect()
    }
}

impl<T> Index<Priority> for PerPriority<T> {
    type Output = T;
    #[inline]
    fn index(&self, priority: Priority) -> &T {
        &self.0[usize::from(priority.get())]
    }
}

impl<T> IndexMut<Priority> for PerPriority<T> {
    #[inline]
    fn index_mut(&mut self, priority: Priority) -> &mut T {
        &mut self.0[usize::from(priority.get())]
    }
}

/// A set of priorities, laid out as PFC's enable bits. Iterates from the lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Priorities(pub u8);

impl Priorities {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(0xff);

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn contains(self, priority: Priority) -> bool {
        self.0 >> priority.get() & 1 != 0
    }

    #[inline]
    pub fn set(&mut self, priority: Priority, member: bool) {
        self.0 = self.0 & !(1 << priority.get()) | u8::from(member) << priority.get();
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub(crate) fn highest(self) -> Option<Priority> {
        self.0.checked_ilog2().map(|bit| Priority(bit as u8))
    }
}

impl Iterator for Priorities {
    type Item = Priority;
    #[inline]
    fn next(&mut self) -> Option<Priority> {
        let lowest = (self.0 != 0).then(|| Priority(self.0.trailing_zeros() as u8))?;
        self.0 &= self.0 - 1;
        Some(lowest)
    }
}

impl FromIterator<Priority> for Priorities {
    fn from_iter<I: IntoIterator<Item = Priority>>(priorities: I) -> Self {
        Self(priorities.into_iter().fold(0, |bits, priority| bits | 1 << priority.get()))
    }
}

/// A port's place in its node's list of ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId(pub u16);

impl PortId {
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The first `count` ports.
    pub fn range(count: usize) -> impl Iterator<Item = Self> + Clone {
        (0..count as u16).map(Self)
    }
}

/// Writes about three significant digits, with the largest unit that fits.
fn scaled(f: &mut fmt::Formatter, value: u64, units: &[&str]) -> fmt::Result {
    let (mut value, mut step) = (value as f64, 0);
    while value >= 999.5 && step + 1 < units.len() {
        value /= 1000.0;
        step += 1;
    }
    let scale = if value < 10.0 { 100.0 } else { 10.0 };
    f.pad(&format!("{}{}", (value * scale).round() / scale, units[step]))
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == 0 { f.pad("0s") } else { scaled(f, self.0, &["ps", "ns", "us", "ms", "s"]) }
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        scaled(f, self.0, &["B", "KB", "MB", "GB", "TB"])
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        scaled(f, self.0, &["bps", "K", "M", "G", "T"])
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pause_lasts_as_published() {
        assert_eq!(Rate::GIGABIT.quanta(0xffff), Duration::from_nanos(33_553_920));
        assert_eq!(Rate(400_000_000_000).quanta(1), Duration(1280));
    }

    #[test]
    fn carrying_the_fraction_keeps_an_awkward_rate_exact() {
        let (rate, mut carry) = (Rate(777_000_000_007), 0);
        let total: u64 = (0..1_000_000).map(|_| rate.time_with_carry(84, &mut carry).0).sum();
        assert_eq!(total + 1, rate.time_for(Bytes(84_000_000)).0);
    }

    #[test]
    fn values_print_as_people_write_them() {
        assert_eq!(Rate(2_500_000_000).to_string(), "2.5G");
        assert_eq!(Bytes(999_999).to_string(), "1MB");
        assert_eq!(Duration::from_nanos(33_553_920).to_string(), "33.6ms");
    }
}
