//! A slice that several threads fill, each at its own scattered places.

use std::cell::Cell;

pub struct Scatter<'a, T>(&'a [Cell<T>]);

// SAFETY: `put` is the only way in, and its callers keep to different places.
unsafe impl<T: Send> Sync for Scatter<'_, T> {}

impl<'a, T> Scatter<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self(Cell::from_mut(slice).as_slice_of_cells())
    }

    /// # Safety
    /// No other thread may put at `index`.
    #[inline(always)]
    pub unsafe fn put(&self, index: usize, value: T) {
        self.0[index].set(value);
    }
}
