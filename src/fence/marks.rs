//! Picks some of a block's items with no branch on each, and no write that a read must wait for.

/// How many points are looked up together.
pub const BLOCK: usize = 256;

#[derive(Clone, Copy)]
pub struct Marks([u64; BLOCK / 64]);

impl Marks {
    #[inline(always)]
    pub fn of(values: &[u32; BLOCK], test: impl Fn(u32) -> bool) -> Self {
        let mut marks = [0; BLOCK / 64];
        for (mark, values) in marks.iter_mut().zip(values.as_chunks::<64>().0) {
            let mut flags = [0; 64];
            flags.iter_mut().zip(values).for_each(|(flag, &value)| *flag = u8::from(test(value)));
            // The product gathers the lowest bits of eight bytes in its highest byte.
            for (byte, flags) in flags.as_chunks().0.iter().enumerate() {
                *mark |= u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56
                    << (8 * byte);
            }
        }
        Self(marks)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == [0; BLOCK / 64]
    }

    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        for (word, mut bits) in self.0.into_iter().enumerate() {
            while bits != 0 {
                visit((64 * word + bits.trailing_zeros() as usize) % BLOCK);
                bits &= bits - 1;
            }
        }
    }
}
