//! Waits for a Mutex whose data makes it look like a glibc mutex that the main thread holds.
use std::sync::Mutex;

#[repr(align(8))]
struct Aligned(Mutex<[u32; 8]>);

static LOCK: Aligned = Aligned(Mutex::new([0; 8]));

fn main() {
    let mut guard = LOCK.0.lock().unwrap();
    guard[0] = std::process::id();
    guard[1] = 1;
    std::thread::spawn(|| drop(LOCK.0.lock()));
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
