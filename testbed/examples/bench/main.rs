//! Times unwedge beside curl and kubectl in one run, on real control planes. Started by `scripts/bench`.

mod crowd;
mod far;
mod fleet;
mod growth;
mod measure;
mod reference;
mod repair;
mod rescue;
mod throng;

fn main() {
    let words: Vec<String> = std::env::args().skip(2).collect();
    let named: Vec<&String> = words.iter().filter(|word| *word != "--small").collect();
    let parts: [(&str, fn()); 8] = [
        ("reads", reference::run),
        ("far", far::run),
        ("repairs", repair::run),
        ("rescue", rescue::run),
        ("crowd", crowd::run),
        ("throng", throng::run),
        ("fleet", fleet::run),
        ("growth", growth::run),
    ];
    assert!(
        named
            .iter()
            .all(|word| parts.iter().any(|(name, _)| word == name)),
        "the parts are reads, far, repairs, rescue, crowd, throng, fleet and growth"
    );
    for (name, run) in parts
        .into_iter()
        .filter(|(name, _)| named.is_empty() || named.iter().any(|word| word == name))
    {
        println!("\n## {name}\n");
        run();
    }
}
