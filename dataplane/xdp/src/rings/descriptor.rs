//! Makes xsk-rs descriptors for any address.
//!
//! xsk-rs only hands out descriptors at each chunk's usual offset. Pushing or popping a VLAN tag
//! moves a frame's start, which would otherwise mean moving its payload.

use xsk_rs::FrameDesc;

/// `XDP_PKT_CONTD`: the frame goes on in the next descriptor.
const CONTINUES: u32 = 1;

#[inline]
pub(super) fn descriptor(address: usize, length: usize, continues: bool) -> FrameDesc {
    let mut descriptor = FrameDesc::default();
    set(&mut descriptor, FrameDesc::addr, address);
    set(&mut descriptor, |descriptor| descriptor.lengths().data(), length);
    descriptor.set_options(if continues { CONTINUES } else { 0 });
    descriptor
}

/// Writes the private field that `read` returns. Finding it by trial assumes nothing about the
/// layout, and the optimiser folds the search away.
#[inline(always)]
fn set(descriptor: &mut FrameDesc, read: impl Fn(&FrameDesc) -> usize, value: usize) {
    let write = |descriptor: &mut FrameDesc, word: usize, value: usize| {
        // SAFETY: `word` is inside the struct, which is aligned for `usize` and holds only integers.
        unsafe { std::ptr::from_mut(descriptor).cast::<usize>().add(word).write(value) }
    };
    for word in 0..size_of::<FrameDesc>() / size_of::<usize>() {
        let mut trial = FrameDesc::default();
        write(&mut trial, word, usize::MAX);
        if read(&trial) == usize::MAX {
            write(descriptor, word, value);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn xsk_rs_reads_back_what_was_set() {
        let made = super::descriptor(4348, 1514, true);
        let lengths = made.lengths();
        assert_eq!((made.addr(), lengths.data(), lengths.headroom()), (4348, 1514, 0));
        assert!(made.has_more_frames());
    }
}
