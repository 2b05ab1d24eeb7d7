//! The program's allocator, and giving freed memory back to the system.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use mimalloc::MiMalloc;

const TRIM_INTERVAL: Duration = Duration::from_millis(500);

/// `mimalloc`, since a server frees on one thread what it made on another, which the system's allocator is slow at.
/// A task's supervisor uses the system's, since `mimalloc` would double its size.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// The first allocation comes before `main`, so this is decided there, without allocating.
#[inline]
#[allow(unsafe_code)]
fn is_supervisor() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    // SAFETY: the name ends in a zero byte, and nothing in this program changes its own environment.
    *ANSWER.get_or_init(|| unsafe { !libc::getenv(yurta_driver::SUPERVISOR_MARK.as_ptr()).is_null() })
}

// SAFETY: each call goes on unchanged to one allocator, which is the same for the life of the process.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of this method.
        unsafe { if is_supervisor() { System.alloc(layout) } else { MiMalloc.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the contract of this method.
        unsafe { if is_supervisor() { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the contract of this method.
        unsafe {
            if is_supervisor() { System.dealloc(block, layout) } else { MiMalloc.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the contract of this method.
        unsafe {
            if is_supervisor() {
                System.realloc(block, layout, size)
            } else {
                MiMalloc.realloc(block, layout, size)
            }
        }
    }
}

/// Has memory go back once it has been free for a second, and not for four.
pub(crate) fn shorten_delay() {
    if std::env::var_os("MIMALLOC_PURGE_DELAY").is_none() {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 250);
    }
}

/// Call it when a thread has run out of work. `mimalloc` gives memory back only while it is being asked for more, so
/// an agent that goes quiet would otherwise stay as large as its last burst made it.
pub(crate) fn trim() {
    thread_local!(static LAST: Cell<Option<Instant>> = const { Cell::new(None) });
    let now = Instant::now();
    if LAST.get().is_none_or(|last| now - last >= TRIM_INTERVAL) {
        LAST.set(Some(now));
        mimalloc::collect(false);
    }
}
