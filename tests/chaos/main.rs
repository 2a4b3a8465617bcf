//! Sends a seeded story through a cluster while breaking it, then sets the books against each other.

mod checker;
mod destination;
mod faults;
mod ledger;
mod senders;
mod setup;
mod story;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use tokio::time::Instant;

use crate::faults::{Injector, Kind};
use crate::setup::Setup;
use crate::story::Story;

/// Fails if an event was lost or an effect doubled.
#[derive(Parser)]
struct Args {
    /// Decides the events, their order and the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// For how long events are sent and faults injected
    #[arg(long, default_value_t = 120)]
    seconds: u32,
    /// Events per second
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Inject only these faults
    #[arg(long, value_delimiter = ',')]
    faults: Vec<Kind>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args = Args::parse();
    let story = Story::new(args.seed, args.seconds as usize * args.rate as usize);
    let mut setup = Setup::start().await;
    let calls = destination::Log::attach(&setup.world.destination, args.seed);
    println!(
        "seed {}: {} events in {} s; {}",
        args.seed,
        story.events.len(),
        args.seconds,
        setup.servers.versions()
    );

    let urls: Vec<_> = setup
        .ingests
        .iter()
        .map(|ingest| ingest.url.clone())
        .collect();
    let provider = setup.provider.clone();
    let injector = Injector::new(
        args.seed,
        &args.faults,
        Instant::now() + Duration::from_secs(args.seconds.into()),
    );
    let (sent, faults) = tokio::join!(
        senders::send(&story, args.seed, args.rate, &urls, &provider),
        injector.run(&mut setup, &calls)
    );

    let mut kinds = BTreeMap::<_, u32>::new();
    faults
        .iter()
        .for_each(|fault| *kinds.entry(fault.kind).or_default() += 1);
    println!("{} faults: {kinds:?}\n{sent}", faults.len());
    let ending = ledger::ending(&setup, story.events.len()).await;
    let verdict = checker::check(&story, &sent, &calls.take(), &faults, &ending);
    println!("{verdict}");
    if verdict.is_balanced() {
        return ExitCode::SUCCESS;
    }
    println!("The services' logs are in {}", setup.keep_logs().display());
    ExitCode::FAILURE
}
