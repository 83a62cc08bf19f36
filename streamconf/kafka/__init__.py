"""Move events between Kafka topics and the engine, exactly once."""
