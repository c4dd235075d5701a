//! convoy computes|sleeps: as convoy.c, with Rust's own Mutex, which records no owner.
use std::hint::black_box;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const WAITERS: usize = 3;
const HOLD: Duration = Duration::from_millis(300);

#[inline(always)]
fn work(sleeps: bool) {
    let start = Instant::now();
    if sleeps {
        thread::sleep(HOLD);
    }
    while start.elapsed() < HOLD {
        for i in 0..10_000 {
            black_box(i);
        }
    }
}

// Each ends differently, or the compiler would make them one.
#[inline(never)]
fn work_with_lock(sleeps: bool) {
    work(sleeps);
    black_box(1);
}

#[inline(never)]
fn work_without_lock(sleeps: bool) {
    work(sleeps);
    black_box(2);
}

#[inline(never)]
fn wait_for_lock(lock: &Mutex<u64>) {
    *lock.lock().unwrap() += 1;
    black_box(3);
}

fn start(name: &str, round: impl Fn() + Send + 'static) {
    let run = move || loop {
        round();
    };
    thread::Builder::new().name(name.into()).spawn(run).unwrap();
}

fn main() {
    let sleeps = std::env::args().nth(1).unwrap() == "sleeps";
    let lock: &Mutex<u64> = Box::leak(Box::new(Mutex::new(0)));
    let all: &Barrier = Box::leak(Box::new(Barrier::new(WAITERS + 1)));
    for _ in 0..WAITERS {
        start("waiter", move || {
            all.wait();
            wait_for_lock(lock);
            all.wait();
        });
    }
    start("decoy", move || work_without_lock(sleeps));
    start("holder", move || {
        let guard = lock.lock().unwrap();
        all.wait();
        work_with_lock(sleeps);
        drop(guard);
        all.wait();
        println!("round");
    });
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
