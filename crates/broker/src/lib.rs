//! Hookwell's messages, queue topology, publisher and consumer.
