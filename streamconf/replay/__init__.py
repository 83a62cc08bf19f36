"""Move events between files and the engine."""
