"""Classification and calibration metrics."""
