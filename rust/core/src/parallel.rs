//! Threads, progress and cancellation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// Work expected to take fewer nanoseconds than this is not worth waking a thread for.
const WAKE_COST: f64 = 2e5;
/// The most threads that a call starts, whatever it is asked for.
const MAX_THREADS: usize = 1024;
const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// How a call may run: on how many threads, and who watches it. Results never depend on this.
///
/// The default uses [`default_threads`].
#[derive(Default)]
pub struct Runner<'a> {
    threads: Option<usize>,
    watcher: Option<&'a mut dyn FnMut(usize) -> bool>,
}

impl<'a> Runner<'a> {
    /// Uses at most this many threads.
    pub fn with_threads(threads: usize) -> Self {
        Self { threads: Some(threads.clamp(1, MAX_THREADS)), watcher: None }
    }

    /// Calls `watcher` on the calling thread about 20 times a second, with the number of finished
    /// trees. If it returns `false`, the call ends with [`Error::Cancelled`].
    pub fn watched(self, watcher: &'a mut dyn FnMut(usize) -> bool) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Runs `work`, which is expected to take about `nanoseconds` on one thread.
    pub(crate) fn run<R: Send>(
        &mut self,
        nanoseconds: f64,
        work: impl FnOnce(&Job) -> Result<R> + Send,
    ) -> Result<R> {
        let threads = match self.threads {
            _ if nanoseconds < WAKE_COST => 1,
            Some(threads) => threads,
            None => default_threads(),
        };
        let job = Job { threads, cancelled: AtomicBool::new(false), finished: AtomicUsize::new(0) };
        let brief = nanoseconds < WATCH_INTERVAL.as_nanos() as f64 / 10.0;
        if threads == 1 && (brief || self.watcher.is_none()) {
            return work(&job);
        }
        let pool = Pool::take(threads)?;
        let result = pool.threads.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let job = &job;
            scope.spawn(move |_| drop(sender.send(work(job))));
            loop {
                match receiver.recv_timeout(WATCH_INTERVAL) {
                    Ok(result) => return result.and_then(|done| job.check().map(|()| done)),
                    // The work panicked, and the scope is about to pass that on.
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                    Err(mpsc::RecvTimeoutError::Timeout) => self.watch(job),
                }
            }
        });
        pool.put_back();
        result
    }

    fn watch(&mut self, job: &Job) {
        if let (Some(watcher), Ok(())) = (&mut self.watcher, job.check())
            && !watcher(job.finished.load(Relaxed))
        {
            job.cancelled.store(true, Relaxed);
        }
    }
}

/// The cores available to the process, capped by `OMP_NUM_THREADS`.
pub fn default_threads() -> usize {
    // Finding the cores reads several files, which would dwarf a small batch.
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Relaxed) == 0 {
        CORES.store(std::thread::available_parallelism().map_or(1, usize::from), Relaxed);
    }
    let cap = std::env::var("OMP_NUM_THREADS").ok().and_then(|cap| cap.trim().parse().ok());
    CORES.load(Relaxed).min(cap.filter(|&cap| cap > 0).unwrap_or(usize::MAX))
}

/// A pool belongs to one call at a time, so a long fit never delays another thread's prediction.
struct Pool {
    process: u32,
    threads: ThreadPool,
}

/// Only ever locked with `try_lock`: a forked child may inherit it locked.
static IDLE_POOL: Mutex<Option<Pool>> = Mutex::new(None);

impl Pool {
    fn take(n_threads: usize) -> Result<Self> {
        let process = std::process::id();
        match IDLE_POOL.try_lock().ok().and_then(|mut idle| idle.take()) {
            // Its threads stayed in the parent, so not even dropping it is safe.
            Some(pool) if pool.process != process => std::mem::forget(pool),
            Some(pool) if pool.threads.current_num_threads() == n_threads => return Ok(pool),
            _ => {}
        }
        let threads = ThreadPoolBuilder::new().num_threads(n_threads).build();
        Ok(Self { process, threads: threads.map_err(|_| Error::OutOfMemory)? })
    }

    fn put_back(self) {
        if let Ok(mut idle) = IDLE_POOL.try_lock() {
            idle.get_or_insert(self);
        }
    }
}

/// The inside of a [`Runner::run`] call.
pub(crate) struct Job {
    pub threads: usize,
    cancelled: AtomicBool,
    finished: AtomicUsize,
}

impl Job {
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Counts a tree for the watcher.
    pub fn finish_tree(&self) {
        self.finished.fetch_add(1, Relaxed);
    }

    /// Maps `items` in parallel, keeping their order. Each thread reuses one `Scratch`.
    pub fn map<Scratch: Default + Send, T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(&mut Scratch, T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let checked = |scratch: &mut Scratch, item| self.check().and_then(|()| work(scratch, item));
        if self.threads == 1 {
            let mut scratch = Scratch::default();
            return items.into_iter().map(|item| checked(&mut scratch, item)).collect();
        }
        let spare = Mutex::new(Vec::new());
        let spare = || spare.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let items: Vec<T> = items.into_iter().collect();
        let results = items.into_par_iter().with_max_len(1).map(|item| {
            let mut scratch = spare().pop().unwrap_or_default();
            let result = checked(&mut scratch, item);
            spare().push(scratch);
            result
        });
        results.collect()
    }
}
