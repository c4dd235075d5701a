// Rust reports a stack overflow only if it found no handler and no signal stack in its place.
fn descend(depth: u64) -> u64 {
    let room = [depth; 64];
    if depth == u64::MAX {
        return 0;
    }
    unsafe { std::ptr::read_volatile(&room[descend(depth + 1) as usize]) }
}

fn main() {
    println!("{}", (0..1_000_000u64).map(|n| n.to_string().len()).sum::<usize>());
    let deep = std::thread::Builder::new().name("deep".into());
    deep.spawn(|| descend(0)).unwrap().join().unwrap();
}
