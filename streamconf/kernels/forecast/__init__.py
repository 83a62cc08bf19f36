"""What auto learns about a key's next error: its centre, its size, its season and its range."""
