//! Threads, progress and cancellation.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};
use crate::memory::probe;

/// Work expected to take fewer nanoseconds than this is not worth waking a thread for.
const WAKE_COST: f64 = 2e5;
/// The most threads that a call starts, whatever it is asked for.
const MAX_THREADS: usize = 1024;
const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// A job that watches itself skips this many checks between looks at the clock, while they are
/// quick.
const QUICK_CHECKS: u32 = 16;
/// The countdown of a job that need never look at the clock.
const NEVER: u32 = u32::MAX;
/// Room for a thread's stack, and for what it allocates as it starts.
const THREAD_BYTES: usize = 4 << 20;

type Watcher<'a> = &'a mut (dyn FnMut(usize) -> bool + Send);

/// How a call may run: on how many threads, and who watches it. Results never depend on this.
///
/// The default uses [`default_threads`].
#[derive(Default)]
pub struct Runner<'a> {
    threads: Option<usize>,
    watcher: Option<Watcher<'a>>,
}

impl<'a> Runner<'a> {
    /// Uses at most this many threads.
    pub fn with_threads(threads: usize) -> Self {
        Self { threads: Some(threads.clamp(1, MAX_THREADS)), watcher: None }
    }

    /// Calls `watcher` on the calling thread about 20 times a second, with the number of finished
    /// trees. If it returns `false`, the call ends with [`Error::Cancelled`].
    pub fn watched(self, watcher: Watcher<'a>) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Maps `items`, keeping their order. All the work should take about `nanoseconds` on one thread.
    /// It is public only for the bindings.
    #[doc(hidden)]
    pub fn map<T: Send, R: Send>(
        &mut self,
        nanoseconds: f64,
        items: Vec<T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        self.run(nanoseconds, |job| job.map(items, |(): &mut (), item| Ok(work(item))))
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
        let is_brief = nanoseconds < WATCH_INTERVAL.as_nanos() as f64 / 10.0;
        let wants_pool = threads > 1 || (!is_brief && self.watcher.is_some());
        match wants_pool.then(|| Pool::take(threads)).flatten() {
            Some(pool) => self.run_on(pool, work),
            None => self.run_here(is_brief, work),
        }
    }

    /// Runs `work` on a pool, while this thread calls the watcher.
    fn run_on<R: Send>(
        &mut self,
        pool: Pool,
        work: impl FnOnce(&Job) -> Result<R> + Send,
    ) -> Result<R> {
        // Only cancelling ends this countdown, so a look always says to stop.
        let job = &Job::new(pool.threads.current_num_threads(), NEVER, &|_| None);
        let result = pool.threads.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| drop(sender.send(work(job))));
            loop {
                match receiver.recv_timeout(WATCH_INTERVAL) {
                    Ok(result) => return result.and_then(|done| job.check().map(|()| done)),
                    // The work panicked, and the scope is about to pass that on.
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        if job.check().is_ok() && !self.goes_on(job.finished.load(Relaxed)) {
                            job.countdown.store(0, Relaxed);
                        }
                    }
                }
            }
        });
        pool.put_back();
        result
    }

    /// Runs `work` on this thread. An estimate can be far too low, so the job's own checks call the
    /// watcher when it is due.
    fn run_here<R>(&mut self, is_brief: bool, work: impl FnOnce(&Job) -> Result<R>) -> Result<R> {
        let countdown = match self.watcher {
            Some(_) => u32::from(is_brief) * QUICK_CHECKS,
            None => NEVER,
        };
        let state = Mutex::new((self, None));
        let look = |finished: usize| {
            let now = Instant::now();
            let (runner, times) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
            let (looked, watched) = times.get_or_insert((now, now));
            let is_quick = now - std::mem::replace(looked, now) < WATCH_INTERVAL / 10;
            let is_due = now - *watched >= WATCH_INTERVAL;
            if is_due {
                runner.goes_on(finished).then_some(())?;
                *watched = now;
            }
            Some(u32::from(is_quick) * QUICK_CHECKS)
        };
        work(&Job::new(1, countdown, &look))
    }

    fn goes_on(&mut self, finished: usize) -> bool {
        self.watcher.as_mut().is_none_or(|watcher| watcher(finished))
    }
}

static THREAD_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The cores available to the process, capped by `OMP_NUM_THREADS` and by [`limit_threads`].
pub fn default_threads() -> usize {
    // Finding the cores reads several files, which would dwarf a small batch.
    static CORES: AtomicUsize = AtomicUsize::new(0);
    if CORES.load(Relaxed) == 0 {
        CORES.store(std::thread::available_parallelism().map_or(1, usize::from), Relaxed);
    }
    let cap = std::env::var("OMP_NUM_THREADS").ok().and_then(|cap| cap.trim().parse().ok());
    let cap = cap.filter(|&cap| cap > 0).unwrap_or(usize::MAX);
    CORES.load(Relaxed).min(cap).min(THREAD_LIMIT.load(Relaxed))
}

/// Caps [`default_threads`] for the whole process, until the next call of this.
pub fn limit_threads(most: usize) {
    THREAD_LIMIT.store(most.max(1), Relaxed);
}

/// A pool belongs to one call at a time, so a long fit never delays another thread's prediction.
struct Pool {
    process: u32,
    threads: ThreadPool,
}

/// Only ever locked with `try_lock`: a forked child may inherit it locked.
static IDLE_POOL: Mutex<Option<Pool>> = Mutex::new(None);

impl Pool {
    /// `None` if the system has no threads to spare.
    fn take(n_threads: usize) -> Option<Self> {
        let process = std::process::id();
        match IDLE_POOL.try_lock().ok().and_then(|mut idle| idle.take()) {
            // Its threads stayed in the parent, so not even dropping it is safe.
            Some(pool) if pool.process != process => std::mem::forget(pool),
            Some(pool) if pool.threads.current_num_threads() == n_threads => return Some(pool),
            _ => {}
        }
        probe(n_threads * THREAD_BYTES).ok()?;
        Some(Self {
            process,
            threads: ThreadPoolBuilder::new().num_threads(n_threads).build().ok()?,
        })
    }

    fn put_back(self) {
        if let Ok(mut idle) = IDLE_POOL.try_lock() {
            idle.get_or_insert(self);
        }
    }
}

/// The inside of a [`Runner::run`] call.
pub(crate) struct Job<'a> {
    pub threads: usize,
    /// How many checks pass before one must [look](Job::look).
    countdown: AtomicU32,
    /// Takes the number of finished trees. Gives the next countdown, or `None` to stop.
    look: &'a (dyn Fn(usize) -> Option<u32> + Sync),
    finished: AtomicUsize,
}

impl<'a> Job<'a> {
    fn new(
        threads: usize,
        countdown: u32,
        look: &'a (dyn Fn(usize) -> Option<u32> + Sync),
    ) -> Self {
        Self { threads, countdown: countdown.into(), look, finished: AtomicUsize::new(0) }
    }

    /// Fails once the job is cancelled. Long loops must call this often.
    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.countdown.load(Relaxed) {
            NEVER => {}
            0 => return self.look(),
            left => self.countdown.store(left - 1, Relaxed),
        }
        Ok(())
    }

    #[cold]
    fn look(&self) -> Result<()> {
        let countdown = (self.look)(self.finished.load(Relaxed)).ok_or(Error::Cancelled)?;
        self.countdown.store(countdown, Relaxed);
        Ok(())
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
        let spare = || spare.lock().unwrap_or_else(PoisonError::into_inner);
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
