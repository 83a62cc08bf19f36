"""The rows of the one table. Each part has a function `rows`, which measures nothing yet."""
