//! Faulting in fresh pages can cost more than the work that fills them. So small blocks come from
//! mimalloc, which keeps freed memory for a moment, and large ones ask for huge pages, as numpy's
//! do. Huge pages for every block would hold some 30 MB more.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

const LARGE_BYTES: usize = 4 << 20;

/// The system maps blocks of this size apart: they grow without a copy, and go back at once.
const VAST_BYTES: usize = 32 << 20;

struct BySize;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

// SAFETY: a block's size alone says which allocator owns it, and every call on it goes there.
unsafe impl GlobalAlloc for BySize {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advise(unsafe { owner(layout.size()).alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advise(unsafe { owner(layout.size()).alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { owner(layout.size()).dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if (layout.size() < VAST_BYTES) == (size < VAST_BYTES) {
            return advise(unsafe { owner(size).realloc(block, layout, size) }, size);
        }
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[inline(always)]
fn owner(size: usize) -> &'static dyn GlobalAlloc {
    if size < VAST_BYTES { &MiMalloc } else { &System }
}

#[inline]
fn advise(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE_BYTES && !block.is_null() {
        let lead = block.addr() % 4096;
        // SAFETY: the advice changes no contents, and a refusal does no harm.
        unsafe { libc::madvise(block.wrapping_sub(lead).cast(), size + lead, libc::MADV_HUGEPAGE) };
    }
    block
}
