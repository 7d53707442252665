//! The XDP program's arrays for cut-through, mapped into this process.

use std::marker::PhantomData;
use std::os::fd::AsFd;

use aya::Ebpf;
use aya::maps::Map;
use weir_classifier::cut_through::{CLASSES, Class, LANES, Lane, Maps, SHORTCUTS, Shortcut};
use weir_linux::error::{Doing, Error};

use crate::clock::kernel_now;
use crate::program::damaged;
use crate::rings::Mapping;

pub(crate) struct Arrays {
    lanes: Mapped<Lane>,
    classes: Mapped<Class>,
    shortcuts: Mapped<Shortcut>,
}

/// `T` is made of atomic words alone.
struct Mapped<T> {
    mapping: Mapping,
    count: u32,
    values: PhantomData<T>,
}

impl<T> Mapped<T> {
    fn new(ebpf: &Ebpf, name: &str, count: u32) -> Result<Self, Error> {
        let Some(Map::Array(map)) = ebpf.map(name) else { return Err(damaged(name)) };
        let mapping = Mapping::new(count as usize * size_of::<T>(), Some((map.fd().as_fd(), 0)));
        let mapping = mapping.doing("map the XDP program's arrays")?;
        Ok(Self { mapping, count, values: PhantomData })
    }

    #[inline]
    fn get(&self, index: u32) -> Option<&T> {
        // SAFETY: it is within the mapping, which starts on a page, and any bytes are a valid `T`.
        (index < self.count).then(|| unsafe { &*self.mapping.start().cast::<T>().add(index as _) })
    }
}

impl Arrays {
    pub(crate) fn new(ebpf: &Ebpf) -> Result<Self, Error> {
        Ok(Self {
            lanes: Mapped::new(ebpf, "LANES", LANES)?,
            classes: Mapped::new(ebpf, "CLASSES", CLASSES)?,
            shortcuts: Mapped::new(ebpf, "SHORTCUTS", SHORTCUTS)?,
        })
    }
}

impl Maps for Arrays {
    fn now(&self) -> u64 {
        kernel_now()
    }

    #[inline]
    fn lane(&self, port: u32) -> Option<&Lane> {
        self.lanes.get(port)
    }

    #[inline]
    fn class_at(&self, index: u32) -> Option<&Class> {
        self.classes.get(index)
    }

    #[inline]
    fn shortcut(&self, index: u32) -> Option<&Shortcut> {
        self.shortcuts.get(index)
    }
}
