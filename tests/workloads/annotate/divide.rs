// As divide.c.
#[inline(never)]
fn divide(mut rounds: u64, by: u64) -> u64 {
    let mut value = 1;
    while rounds > 0 {
        value = (value | 1 << 63) / by; // hot
        rounds -= 1;
    }
    value
}

fn main() {
    let rounds = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{}", divide(rounds, std::env::args().count() as u64 + 1));
}
