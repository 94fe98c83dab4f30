//! Picks some of a block's items.

use crate::mask::{for_each_bit, mask_of};

/// How many points are looked up together.
pub const BLOCK: usize = 256;

#[derive(Clone, Copy)]
pub struct Marks([u64; BLOCK / 64]);

impl Marks {
    #[inline(always)]
    pub fn of(values: &[u32; BLOCK], test: impl Fn(u32) -> bool) -> Self {
        let mut marks = [0; BLOCK / 64];
        for (mark, values) in marks.iter_mut().zip(values.as_chunks::<64>().0) {
            *mark = mask_of(|at| test(values[at]));
        }
        Self(marks)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == [0; BLOCK / 64]
    }

    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        for (word, bits) in self.0.into_iter().enumerate() {
            for_each_bit(
                bits,
                #[inline(always)]
                |bit| visit((64 * word + bit) % BLOCK),
            );
        }
    }
}
