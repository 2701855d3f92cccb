"""Single photons, interferometers and click detectors."""
