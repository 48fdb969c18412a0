//! A worker for `bursar soak --send` that forgets 512 bytes in each iteration.
use std::collections::HashMap;
use std::io::BufRead;

#[inline(never)]
fn handle(request: &str) -> usize {
    let fields: HashMap<usize, String> = (0..8).map(|i| (i, request.repeat(i + 1))).collect();
    let order = vec![request.len() as u8; 512].leak(); // LEAK rust

    order.as_ptr() as usize % 2 + fields.len()
}

fn main() {
    for line in std::io::stdin().lock().lines() {
        println!("ok {}", handle(&line.unwrap()));
    }
}
