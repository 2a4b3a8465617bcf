use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let about = "Verifies webhooks, and answers once RabbitMQ has confirmed them";
    hookwell_runtime::main("hookwell-ingest", about, hookwell_ingest::run).await
}
