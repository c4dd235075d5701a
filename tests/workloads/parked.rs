// Three threads wait. After a line of input, the main thread aborts.
#[inline(never)]
fn wait() {
    loop {
        std::thread::park();
    }
}

#[inline(never)]
fn fail() {
    std::process::abort();
}

fn main() {
    for _ in 0..3 {
        std::thread::spawn(wait);
    }
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    fail();
}
