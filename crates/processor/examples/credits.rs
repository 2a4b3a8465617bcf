//! A processor whose `grant_credits` handler adds credits to an account for each paid invoice.

use std::process::ExitCode;
use std::time::Duration;

use hookwell_processor::{Call, Failure, Handler, Processor};

struct GrantCredits {
    cents_per_credit: i64,
}

impl Handler for GrantCredits {
    async fn handle(&self, call: Call<'_>) -> Result<(), Failure> {
        let invoice = call.object()?;
        let (Some(customer), Some(cents)) = (
            invoice["customer"].as_str(),
            invoice["amount_paid"].as_i64(),
        ) else {
            return Err(Failure::give_up("the invoice has no customer or no amount"));
        };
        let credits = cents / self.cents_per_credit;
        let grant = "update accounts set credits = credits + $2 where customer = $1";
        match call
            .transaction()
            .execute(grant, &[&customer, &credits])
            .await?
        {
            0 => Err(Failure::retry_after(
                Duration::from_secs(60),
                "the account does not exist yet",
            )),
            _ => Ok(()),
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let grant = GrantCredits {
        cents_per_credit: 10,
    };
    Processor::new().handler("grant_credits", grant).run().await
}
