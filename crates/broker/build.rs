//! Generates the message types. `proto` is a link to the repository's, which packaging follows.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const MESSAGES: &str = "proto/hookwell/v1/messages.proto";
    println!("cargo::rerun-if-changed={MESSAGES}");
    let descriptors = protox::compile([MESSAGES], ["proto"])?;
    prost_build::Config::new()
        .bytes(["."])
        .compile_fds(descriptors)?;
    Ok(())
}
