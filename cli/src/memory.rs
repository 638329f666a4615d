//! Huge pages for the heap of a large build.
//!
//! Taking memory from Linux 4 KiB at a time is a sixth of the time of a 30,000-line program. Most systems give out
//! larger pages only to a program that asks.

/// Below this many bytes of input, clearing one huge page takes longer than it saves.
const LARGE_INPUT: u64 = 128 << 10;

pub fn prepare_for(input_bytes: u64) {
    if input_bytes >= LARGE_INPUT {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        use_huge_pages(input_bytes.saturating_mul(16).clamp(16 << 20, 256 << 20) as usize);
    }
}

/// Grows the heap by `reserve` bytes, none of which is touched, and marks those.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "measured above; only the C library can do this")]
fn use_huge_pages(reserve: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    // SAFETY: these calls tune the allocator and advise the kernel, and no memory is read or written. The block is
    // shrunk in place and then never used.
    unsafe {
        // A larger block gets its own mapping, which can grow without being copied.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 * HUGE_PAGE as i32);
        libc::mallopt(libc::M_TOP_PAD, reserve as i32);
        let block = libc::malloc(HUGE_PAGE);
        if !block.is_null() {
            // What remains of the block fills the heap up to the start of a huge page.
            let gap = block.align_offset(HUGE_PAGE);
            libc::madvise(block.wrapping_byte_add(gap), reserve, libc::MADV_HUGEPAGE);
            std::hint::black_box(libc::realloc(block, gap.max(1)));
        }
    }
}
