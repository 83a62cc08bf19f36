"""The calibrator, its scores and methods, and prediction sets."""
