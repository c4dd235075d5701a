// Allocates and waits through the standard library. Prints "ready" once its threads have started.
// With an argument, it aborts.
use std::collections::HashMap;
use std::mem::forget;
use std::sync::mpsc;
use std::{env, io, process, ptr, thread, time};

const SIZE: usize = 2 << 20;

fn keep<T>(value: T) {
    forget(unsafe { ptr::read_volatile(&value) });
    forget(value);
}

#[inline(never)]
fn leak_vec() {
    keep(vec![1u8; SIZE]);
}

#[inline(never)]
fn leak_map() {
    // 2^18 buckets of 17 bytes.
    keep(HashMap::<u64, u64>::with_capacity(200_000));
}

struct Sheet(Vec<u8>);

impl Clone for Sheet {
    #[inline(never)]
    fn clone(&self) -> Sheet {
        let mut copy = self.0.clone();
        copy.resize(3 * SIZE, 1);
        Sheet(copy)
    }
}

#[inline(never)]
fn nap() {
    loop {
        thread::sleep(time::Duration::from_secs(3600));
    }
}

#[inline(never)]
fn await_message() {
    let (sender, receiver) = mpsc::channel::<u8>();
    keep(receiver.recv());
    keep(sender);
}

#[inline(never)]
fn await_input() {
    keep(io::stdin().read_line(&mut String::new()));
}

#[inline(never)]
fn give_up() {
    process::abort();
}

fn main() {
    if env::args().count() > 1 {
        give_up();
    }
    leak_vec();
    leak_map();
    keep(Sheet(Vec::new()).clone());
    thread::spawn(nap);
    thread::spawn(await_message);
    println!("ready");
    await_input();
}
