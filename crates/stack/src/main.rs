//! The servers for those who work on Hookwell: install them, or keep a pair up between test runs.

use std::{io::Write, process::ExitCode};

use hookwell_stack::{Error, Location, Stack, install_missing, install_pooler};

const USAGE: &str = "\
Usage: hookwell-stack install      Install RabbitMQ and Postgres, unless they are found
       hookwell-stack pooler       Install PgBouncer, unless it is found
       hookwell-stack serve [DIR]  Run both until interrupted, and print the variables
                                   that make the tests use them";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.as_slice() {
        [verb] if verb == "install" => install_missing(),
        [verb] if verb == "pooler" => install_pooler(),
        [verb] if verb == "serve" => serve(&Location::Temporary),
        [verb, directory] if verb == "serve" => serve(&Location::Persistent(directory.into())),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = result {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// Any signal may end this: the watchdogs clean up.
fn serve(location: &Location) -> Result<(), Error> {
    let Stack { rabbitmq, postgres } = &Stack::start(location)?;
    let _ = writeln!(
        std::io::stdout(),
        "# RabbitMQ {} (pid {}) and Postgres {} (pid {}), until pid {} ends\n\
         export HOOKWELL_TEST_AMQP_URL={}\n\
         export HOOKWELL_TEST_DATABASE_URL={}",
        rabbitmq.version(),
        rabbitmq.pid().unwrap_or_default(),
        postgres.version(),
        postgres.pid().unwrap_or_default(),
        std::process::id(),
        rabbitmq.url(),
        postgres.url(),
    );
    loop {
        std::thread::park();
    }
}
