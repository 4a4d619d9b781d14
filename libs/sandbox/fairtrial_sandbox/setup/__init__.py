"""Running `setup` once, in a build sandbox, and finding what it has installed."""
