use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hookwell_config::Config;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Verifies webhooks, and answers once RabbitMQ has confirmed them.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The config file [default: $HOOKWELL_CONFIG, else hookwell.toml]
    #[arg(long, value_name = "PATH")]
    config: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    match serve(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve(arguments: Arguments) -> Result<(), hookwell_ingest::Error> {
    let logs = hookwell_runtime::init_logs("hookwell-ingest")?;
    let config = Config::load(Config::locate(arguments.config))?;
    let served = hookwell_ingest::run(config, hookwell_runtime::shutdown_on_signal()?).await;
    logs.flush().await;
    served
}
