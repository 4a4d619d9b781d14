"""The commands under `fairtrial job`."""
