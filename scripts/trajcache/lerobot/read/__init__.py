"""Read a LeRobot dataset, of any version, as episodes."""
