"""Read the cluster once, and plan every component's flags and resources."""
