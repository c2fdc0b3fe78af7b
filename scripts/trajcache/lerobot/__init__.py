"""LeRobot datasets: their metadata, the audit, RECAP returns, and the probe of the real loader."""
