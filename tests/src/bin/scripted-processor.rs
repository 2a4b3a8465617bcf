//! A processor whose handler writes a row and then ends as the event's object tells it to.

use std::process::ExitCode;

use hookwell_processor::{Call, Failure, Handler, Processor};

struct Scripted;

impl Handler for Scripted {
    async fn handle(&self, call: Call<'_>) -> Result<(), Failure> {
        let transaction = call.transaction();
        transaction
            .execute("insert into payments values ($1)", &[&call.event_id()])
            .await?;
        if let Some(query) = call.object()?["query"].as_str() {
            transaction.query(query, &[]).await?;
        }
        match call.object()?["steps"][call.attempt() as usize - 1].as_str() {
            Some("panic") => panic!("the script says so"),
            Some("retry") => Err(Box::<dyn std::error::Error + Send + Sync>::from("not yet"))?,
            Some("hang") => std::future::pending().await,
            Some("bad sql") => Ok(transaction.batch_execute("select from absent").await?),
            Some("swallow an error") => transaction
                .batch_execute("select from absent")
                .await
                .or(Ok(())),
            _ => Ok(()),
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    Processor::new().handler("scripted", Scripted).run().await
}
